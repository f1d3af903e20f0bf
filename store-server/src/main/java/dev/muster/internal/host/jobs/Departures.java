package dev.muster.internal.host.jobs;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.diagnosis.Absentees;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import dev.muster.internal.host.shared.SpareMemory;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongPredicate;

/** The last that was seen of a job's ranks that have left their runs, or have failed outside one. Thread-safe. */
final class Departures {
    private static final int MOST_PLACES = 1024;
    private static final int MOST_OUTSIDERS = 64;

    /** Thousands of ranks share a few stacks, so each is kept, and counted, once. */
    private record Note(Survey.Sighting sighting, long bytes) {}

    private final RankNotes<Note> ranks;
    private final Map<Position.Code, Position.Code> places = Recent.map(MOST_PLACES);
    private final ArrayDeque<Survey.Dated> outsiders = new ArrayDeque<>(0);

    Departures(SpareMemory spare) {
        this.ranks = new RankNotes<>(spare, Note::bytes);
    }

    synchronized void add(Position last, long nowMillis) {
        long bytes = last.bytes()
                + (places.containsKey(last.code()) ? 0 : last.code().bytes());
        Position kept = last.with(places.computeIfAbsent(last.code(), same -> same));
        ranks.put(new RankId(last.run(), last.rank()), new Note(new Survey.Sighting(kept, nowMillis), bytes));
    }

    /** When there are too many, one that was only stopped makes room first. */
    synchronized void add(Outsider ended, long nowMillis) {
        outsiders.removeIf(one -> one.outsider().rank() == ended.rank());
        if (outsiders.size() == MOST_OUTSIDERS) {
            outsiders.remove(outsiders.stream()
                    .filter(one -> !Absentees.hasFailed(one.outsider()))
                    .findFirst()
                    .orElse(outsiders.element()));
        }
        outsiders.add(new Survey.Dated(ended, nowMillis));
    }

    synchronized Survey all() {
        Map<RankId, Survey.Sighting> sightings = new HashMap<>();
        for (Note note : ranks.all()) {
            Position last = note.sighting.position();
            sightings.put(new RankId(last.run(), last.rank()), note.sighting);
        }
        return new Survey(sightings, List.copyOf(outsiders), Set.of());
    }

    synchronized void forget(LongPredicate runs) {
        ranks.forget(runs);
        places.clear();
    }

    /** They were an earlier command's. */
    synchronized void forgetOutsiders() {
        outsiders.clear();
    }
}
