package dev.muster.internal.core.declared;

import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyShape;
import java.util.List;
import java.util.function.Predicate;

/** Picks the ranks of a broken run that would wait until their timeout for a group that cannot form. */
final class HopelessWaits {
    private static final long AFTER_MILLIS = 2000;

    private HopelessWaits() {}

    /** The default group needs every rank. Survivors may still form a subgroup, unless all of them are waiting. */
    static List<Participant> among(List<Participant> present, Sessions sessions, Timers timers) {
        List<Participant> forming = thoseWaiting(KeyShape::isFormation, present, sessions, timers);
        return forming.size() == present.size() ? forming : thoseWaiting(KeyShape::isWorld, forming, sessions, timers);
    }

    private static List<Participant> thoseWaiting(
            Predicate<KeyShape> key, List<Participant> ranks, Sessions sessions, Timers timers) {
        return ranks.stream()
                .filter(rank -> rank.sessions().stream()
                        .map(id -> sessions.get(id).waiting())
                        .anyMatch(wait ->
                                wait.stuckForMillis(timers.releasedAtMillis(), timers.nowMillis()) >= AFTER_MILLIS
                                        && key.test(wait.shape())))
                .toList();
    }
}
