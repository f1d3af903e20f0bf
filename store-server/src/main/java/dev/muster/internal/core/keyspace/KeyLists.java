package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.limits.Budget;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The lists of keys that parked requests name. Many ranks send an equal list, which is kept and paid for once. */
final class KeyLists {
    private static final int KEY_OVERHEAD_BYTES = 48;

    private final Budget budget;
    private final Map<List<String>, Shared> byContent = new HashMap<>();
    /** The list that was retained last. Checking it by identity avoids hashing a long list again. */
    private @Nullable Shared latest;

    private static final class Shared {
        final List<String> keys;
        final long bytes;
        int holders;

        Shared(List<String> keys) {
            this.keys = keys;
            this.bytes = costOf(keys);
        }
    }

    KeyLists(Budget budget) {
        this.budget = budget;
    }

    /** Returns the copy to keep. With no need given, it is counted whether or not it fits. */
    List<String> retain(List<String> keys, long extraBytes, Budget.@Nullable Need need) {
        Shared shared = keys.size() == 1 ? null : find(keys);
        long bytes = extraBytes + (shared == null ? costOf(keys) : 0);
        if (need != null) {
            budget.require(bytes, need);
        }
        budget.charge(bytes);
        if (keys.size() == 1) {
            return keys;
        } else if (shared == null) {
            shared = new Shared(keys);
            byContent.put(keys, shared);
        }
        latest = shared;
        shared.holders++;
        return shared.keys;
    }

    void release(List<String> keys, long extraBytes) {
        Shared shared = keys.size() == 1 ? null : find(keys);
        budget.charge(-extraBytes - (shared == null ? costOf(keys) : 0));
        if (shared != null && --shared.holders == 0) {
            byContent.remove(keys);
            budget.charge(-shared.bytes);
            latest = null;
        }
    }

    @SuppressWarnings("ReferenceEquality") // Only a short cut to the same answer.
    private @Nullable Shared find(List<String> keys) {
        return latest != null && latest.keys == keys ? latest : byContent.get(keys);
    }

    private static long costOf(List<String> keys) {
        long bytes = 0;
        for (int i = 0; i < keys.size(); i++) {
            bytes += KEY_OVERHEAD_BYTES + keys.get(i).length();
        }
        return bytes;
    }
}
