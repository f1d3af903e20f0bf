package dev.muster.internal.host.jobs;

import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.host.shared.SpareMemory;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongPredicate;
import java.util.function.ToLongFunction;

/** The latest note of one kind about each rank of a job, for as long as its run lasts. Thread-safe. */
final class RankNotes<T> {
    private final SpareMemory spare;
    private final ToLongFunction<T> bytes;
    private final Map<RankId, T> notes = new HashMap<>();

    RankNotes(SpareMemory spare, ToLongFunction<T> bytes) {
        this.spare = spare;
        this.bytes = bytes;
    }

    /** It is dropped if there is no room. */
    synchronized void put(RankId rank, T note) {
        T old = spare.take(bytes.applyAsLong(note)) ? notes.put(rank, note) : notes.remove(rank);
        spare.giveBack(old == null ? 0 : bytes.applyAsLong(old));
    }

    synchronized List<T> all() {
        return List.copyOf(notes.values());
    }

    synchronized void forget(LongPredicate runs) {
        notes.entrySet().removeIf(note -> {
            boolean isOver = runs.test(note.getKey().run());
            spare.giveBack(isOver ? bytes.applyAsLong(note.getValue()) : 0);
            return isOver;
        });
    }
}
