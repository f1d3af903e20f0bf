package dev.muster.internal.core.declared;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.IntFunction;

/** The keys that a run's ranks wrote before they had exchanged. Until a peer reads one, its writer can be replaced. */
final class EarlyWrites {
    private static final int WRITER_BYTES = 128;

    /**
     * A rank that has made this many writes counts as having exchanged. In a world of size one no peer ever reads a
     * key, so the list of writes would otherwise grow without end.
     */
    private static final int MOST_WRITES = 64;

    private final Map<String, Integer> writers = new LinkedHashMap<>();
    private final IntFunction<Seat> seats;
    private final Budget budget;

    EarlyWrites(IntFunction<Seat> seats, Budget budget) {
        this.seats = seats;
        this.budget = budget;
    }

    void wrote(int rank, String key) {
        Seat seat = seats.apply(rank);
        if (seat.hasExchanged()) {
            return;
        } else if (!writers.containsKey(key)) {
            budget.reserve(bytesOf(key), Budget.Need.ESSENTIAL);
        }
        writers.put(key, rank);
        if (seat.countEarlyWrite() >= MOST_WRITES) {
            seat.markExchanged();
        }
    }

    /** Call it for a key that is present. Reading what another rank wrote is an exchange for both. */
    void read(int rank, String key) {
        Integer writer = writers.get(key);
        if (writer == null || writer != rank) {
            seats.apply(rank).markExchanged();
            if (writer != null) {
                seats.apply(writer).markExchanged();
            }
        }
    }

    /** Whether {@link #read} would change anything. */
    boolean learnsFromRead(int rank, String key) {
        Integer writer = writers.get(key);
        return writer == null
                ? !seats.apply(rank).hasExchanged()
                : writer != rank
                        && !(seats.apply(rank).hasExchanged()
                                && seats.apply(writer).hasExchanged());
    }

    /** A replacement's peers must not find the address or id of the process that it replaces. */
    void withdraw(int rank, Keyspace keys) {
        writers.entrySet().removeIf(entry -> {
            if (entry.getValue() != rank) {
                return false;
            }
            keys.delete(entry.getKey());
            budget.charge(-bytesOf(entry.getKey()));
            return true;
        });
    }

    /** Gives its bytes back, once the run has ended. */
    void release() {
        writers.keySet().forEach(key -> budget.charge(-bytesOf(key)));
    }

    private static long bytesOf(String key) {
        return WRITER_BYTES + (long) key.length();
    }

    void writeTo(StateWriter out) {
        out.each(writers.entrySet(), entry -> out.text(entry.getKey()).number(entry.getValue()));
    }

    void readFrom(StateReader in) {
        in.each(() -> writers.put(in.text(), in.integer()));
    }
}
