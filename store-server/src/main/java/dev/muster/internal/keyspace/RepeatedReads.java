package dev.muster.internal.keyspace;

import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Remembers what was learnt about the latest list of keys. In an all-gather the decoder hands every rank the same list
 * object, so each key is looked up once and every rank gets the same reply object.
 */
@SuppressWarnings("ReferenceEquality") // Comparing the lists' contents is the cost to avoid.
final class RepeatedReads {
    // Weak, as no budget counts the list once its requests are over.
    private WeakReference<@Nullable List<String>> keys = new WeakReference<>(null);
    private @Nullable Locator locator;
    private int presentCount;
    private Reply.@Nullable Values reply;
    private long stamp = 1;

    /** How many keys from the start of the list are present. */
    int countPresent(List<String> wanted, Locator where) {
        if (wanted != keys.get() || where != locator) {
            forget();
            keys = new WeakReference<>(wanted);
            locator = where;
        }
        for (; presentCount < wanted.size(); presentCount++) {
            Slot slot = find(wanted.get(presentCount), where);
            if (slot == null || !slot.isPresent()) {
                break;
            }
            slot.readStamp = stamp;
        }
        return presentCount;
    }

    /** What {@link #countPresent} would answer at the least, without displacing another list. */
    int knownPresent(List<String> wanted, Locator where) {
        return wanted == keys.get() && where == locator ? countPresent(wanted, where) : 0;
    }

    /** A missing key reads as empty, as on PyTorch's default server. */
    Reply.Values read(List<String> wanted, Locator where) {
        boolean allPresent = countPresent(wanted, where) == wanted.size();
        if (reply != null) {
            return reply;
        }
        List<Blob> values = new ArrayList<>(wanted.size());
        for (String key : wanted) {
            values.add(where.locate(key).get(key));
        }
        Reply.Values fresh = new Reply.Values(values);
        reply = allPresent ? fresh : null;
        return fresh;
    }

    void changed(Slot slot) {
        if (slot.readStamp == stamp) {
            forget();
        }
    }

    void forget() {
        stamp++;
        locator = null;
        presentCount = 0;
        reply = null;
    }

    private static @Nullable Slot find(String key, Locator where) {
        return where.locate(key).find(key);
    }
}
