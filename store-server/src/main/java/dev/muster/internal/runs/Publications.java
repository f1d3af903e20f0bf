package dev.muster.internal.runs;

import dev.muster.internal.limits.Budget;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Who wrote a run's addresses and ids, and who read its world NCCL ids. Readers of addresses are not kept: that would be
 * a hundred million entries at ten thousand gloo ranks.
 */
final class Publications {
    private static final int ENTRY_BYTES = 128;

    private final Budget budget;
    private Map<String, Member> writers = new HashMap<>();
    private Set<Reading> readings = new HashSet<>();
    private long chargedBytes;

    /** The reader is a connection's serial, or a process. */
    private record Reading(String key, Object reader) {}

    Publications(Budget budget) {
        this.budget = budget;
    }

    @Nullable
    Member writerOf(String key) {
        return writers.get(key);
    }

    void written(String key, Member writer) {
        withdrawn(key);
        writers.put(key, writer);
        writer.published(key);
        charge(costOf(key));
    }

    void withdrawn(String key) {
        Member writer = writers.remove(key);
        if (writer != null) {
            writer.unpublished(key);
            charge(-costOf(key));
        }
    }

    void idRead(String key, Session reader) {
        if (readings.add(new Reading(key, reader.serial))) {
            charge(costOf(key));
        }
        if (reader.process.isKnown()) {
            readings.add(new Reading(key, reader.process));
        }
    }

    boolean wasReadBy(String key, Session reader) {
        return readings.contains(new Reading(key, reader.serial));
    }

    boolean wasReadBy(String key, ProcessId reader) {
        return readings.contains(new Reading(key, reader));
    }

    void clear() {
        writers = new HashMap<>();
        readings = new HashSet<>();
        charge(-chargedBytes);
    }

    private void charge(long bytes) {
        chargedBytes += bytes;
        budget.charge(bytes);
    }

    private static long costOf(String key) {
        return ENTRY_BYTES + (long) key.length();
    }
}
