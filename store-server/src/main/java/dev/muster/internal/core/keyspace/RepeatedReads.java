package dev.muster.internal.core.keyspace;

import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A cache of what was learnt about the latest list of keys; it never changes an answer. In an all-gather the decoder hands
 * every rank the same list object, so each key is looked up once and every rank gets the same reply object.
 */
@SuppressWarnings("ReferenceEquality") // Comparing the lists' contents is the cost to avoid.
public final class RepeatedReads {
    // Weak, as no budget counts the list once its requests are over.
    private WeakReference<@Nullable List<String>> keys = new WeakReference<>(null);

    private @Nullable Keyspace space;
    private long invalidations;
    private int valueCount;

    public boolean allPresent(LocatedKeys wanted) {
        for (int i = countValues(wanted); i < wanted.size(); i++) {
            if (!wanted.space(i).isPresent(wanted.key(i))) {
                return false;
            }
        }
        return true;
    }

    /** A missing key reads as empty, as on PyTorch's default server. */
    public Reply.Values read(LocatedKeys wanted) {
        boolean cacheable = countValues(wanted) == wanted.size();
        Reply.Values known = cacheable ? wanted.space(0).cachedReply() : null;
        if (known != null) {
            return known;
        }
        List<Blob> values = new ArrayList<>(wanted.size());
        for (int i = 0; i < wanted.size(); i++) {
            values.add(wanted.space(i).get(wanted.key(i)));
        }
        Reply.Values fresh = new Reply.Values(values);
        if (cacheable) {
            wanted.space(0).cacheReply(fresh);
        }
        return fresh;
    }

    /** Makes this the cached list if it can be, and returns how many of its leading keys are known to have values. */
    int countValues(LocatedKeys wanted) {
        if (wanted.size() > 1 && wanted.spaces().size() == 1 && !isCached(wanted)) {
            keys = new WeakReference<>(wanted.keys());
            if (space != null) {
                space.cacheReply(null);
            }
            space = wanted.space(0);
            invalidations = wanted.space(0).invalidations();
            valueCount = 0;
        }
        return countIfCached(wanted);
    }

    /** As {@link #countValues}, without displacing another list. */
    int countIfCached(LocatedKeys wanted) {
        if (!isCached(wanted)) {
            return 0;
        }
        while (valueCount < wanted.size() && wanted.space(0).watchIfPresent(wanted.key(valueCount))) {
            valueCount++;
        }
        return valueCount;
    }

    private boolean isCached(LocatedKeys wanted) {
        return wanted.keys() == keys.get()
                && wanted.spaces().size() == 1
                && wanted.space(0) == space
                && wanted.space(0).invalidations() == invalidations;
    }
}
