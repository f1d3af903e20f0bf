package dev.muster.internal.keyspace;

import dev.muster.internal.limits.Budget;
import dev.muster.protocol.Reply;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/** What the keyspaces of one store share, since one request may span several. One thread owns it and all of them. */
public final class Keyspaces {
    private static final int LISTED_KEY_OVERHEAD_BYTES = 48;

    final Budget budget;
    final Timers timers;
    final Removals removals = new Removals();
    final RepeatedReads repeatedReads = new RepeatedReads();
    final int maxValueBytes;
    final int maxQueueLength;
    long valueCount;

    /** Waiters often share one list, which must be paid for once. */
    @SuppressWarnings("IdentityHashMapUsage")
    private final Map<List<String>, Pinned> pinnedLists = new IdentityHashMap<>();

    private static final class Pinned {
        long bytes;
        int holders;
    }

    public Keyspaces(Budget budget, Timers timers, int maxValueBytes, int maxQueueLength) {
        this.budget = budget;
        this.timers = timers;
        this.maxValueBytes = maxValueBytes;
        this.maxQueueLength = maxQueueLength;
    }

    public Keyspace create() {
        return new Keyspace(this);
    }

    /** The number of values in all keyspaces. */
    public long valueCount() {
        return valueCount;
    }

    public boolean allPresent(List<String> keys, Locator locator) {
        if (keys.size() == 1) {
            return locator.locate(keys.get(0)).isPresent(keys.get(0));
        }
        return repeatedReads.countPresent(keys, locator) == keys.size();
    }

    public Reply.Values read(List<String> keys, Locator locator) {
        return repeatedReads.read(keys, locator);
    }

    /** Counts a list of keys against the budget for as long as a request that names them is unanswered. */
    public void pin(List<String> keys, Budget.Need need) {
        Pinned pinned = pinnedLists.get(keys);
        if (pinned == null) {
            pinned = new Pinned();
            for (String key : keys) {
                pinned.bytes += LISTED_KEY_OVERHEAD_BYTES + key.length();
            }
            budget.reserve(pinned.bytes, need);
            pinnedLists.put(keys, pinned);
        }
        pinned.holders++;
    }

    public void unpin(List<String> keys) {
        Pinned pinned = pinnedLists.get(keys);
        if (pinned != null && --pinned.holders == 0) {
            pinnedLists.remove(keys);
            budget.charge(-pinned.bytes);
        }
    }
}
