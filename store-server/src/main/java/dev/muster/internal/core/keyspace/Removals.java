package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Map;
import java.util.TreeMap;

/**
 * Remembers removed keys while any wait for several keys is parked. Such a wait stands in line for one key at a time,
 * which keeps it small. Yet on PyTorch's store a key counts once it has been present, even if it is gone again.
 */
final class Removals {
    private static final int MOST_REMEMBERED = 4096;
    private static final int ENTRY_BYTES = 128;

    private final Budget budget;
    private final Map<KeyRef, Long> removedAt = new TreeMap<>();

    Removals(Budget budget) {
        this.budget = budget;
    }

    void add(KeyRef ref, long step) {
        if (removedAt.put(ref, step) == null) {
            budget.charge(costOf(ref));
        }
    }

    boolean isFull() {
        return removedAt.size() > MOST_REMEMBERED;
    }

    boolean wasRemovedAfter(Keyspace space, String key, long step) {
        return !removedAt.isEmpty() && removedAt.getOrDefault(new KeyRef(space, key), 0L) > step;
    }

    void forget() {
        removedAt.keySet().forEach(ref -> budget.charge(-costOf(ref)));
        removedAt.clear();
    }

    private static long costOf(KeyRef ref) {
        return ENTRY_BYTES + (long) ref.key().length();
    }

    void writeTo(StateWriter out) {
        out.each(removedAt.entrySet(), entry -> {
            entry.getKey().writeTo(out);
            out.number(entry.getValue());
        });
    }

    void readFrom(StateReader in) {
        in.each(() -> add(KeyRef.read(in), in.number()));
    }
}
