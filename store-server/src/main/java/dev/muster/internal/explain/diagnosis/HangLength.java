package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Objects;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Says for how long a run has hung: for how long a rank has waited for another, or all have stood still. Each length is
 * by the clock of the rank's own node, and errs on the short side, as a run is ended for it.
 */
public final class HangLength {
    /** A frozen rank's time counts from its last sample, and it may have run on until the next was due. */
    private static final long SAMPLE_MILLIS = 500;

    private final StoreView.Run run;
    private final Roster roster;
    private final Survey survey;
    private final Map<Integer, Position> present = new HashMap<>();

    private HangLength(StoreView.Run run, Survey survey) {
        this.run = run;
        this.roster = Objects.requireNonNull(run.roster());
        this.survey = survey;
        // A rank that waits in its init is in no group yet.
        Map<List<?>, Position> outside = new HashMap<>();
        liveOutsiders().forEach(one -> outside.put(List.of(one.host(), one.pid()), one.position()));
        for (Roster.Entry seat : roster.entries()) {
            Position position = survey.position(run.number(), seat.rank());
            position = position != null
                    ? position
                    : outside.get(
                            Arrays.asList(seat.worker().host(), seat.worker().pid()));
            if (seat.present() && position != null && position.state() != Position.State.LEFT) {
                present.put(seat.rank(), position);
            }
        }
    }

    /** Zero unless that is at least {@code stallAfterMillis}. */
    public static long of(StoreView view, long number, Survey survey, long stallAfterMillis) {
        return view.runs().stream()
                .filter(run -> run.number() == number)
                .map(run -> new HangLength(run, survey))
                .flatMapToLong(hang -> LongStream.of(
                        hang.inCollectives(stallAfterMillis),
                        hang.onTheStore(view.atMillis()),
                        hang.forAbsentRanks(),
                        hang.allStill()))
                .filter(millis -> millis >= stallAfterMillis)
                .max()
                .orElse(0);
    }

    /** A rank that works in another group may be waited for all night, so it is its latest pause that counts. */
    private long inCollectives(long stallAfterMillis) {
        CollectiveWaits waits = CollectiveDiagnosis.stuckIn(run, survey, stallAfterMillis);
        if (waits == null) {
            return 0;
        }
        LongSummaryStatistics waited =
                waits.waiters().stream().mapToLong(HangLength::stillMillis).summaryStatistics();
        return waits.holdouts().isEmpty()
                ? waited.getMin()
                : Math.min(
                        waited.getMax(),
                        sinceACollective(waits.holdouts().stream().map(CollectiveWaits.Holdout::position)));
    }

    /** Another thread may wait for a key for ever, so the rank itself must stand still too. */
    private long onTheStore(long nowMillis) {
        long longest = 0;
        for (StoreView.Connection member : run.members()) {
            StoreView.Wait wait = member.waiting();
            Position position = present.get(member.worker().rank());
            if (wait != null && position != null) {
                longest = Math.max(longest, Math.min(nowMillis - wait.sinceMillis(), stillMillis(position)));
            }
        }
        return Math.min(longest, sinceACollective(present.values().stream()));
    }

    private long forAbsentRanks() {
        return roster.isFull() || roster.watched()
                ? 0
                : Math.min(
                        present.values().stream()
                                .mapToLong(HangLength::stillMillis)
                                .max()
                                .orElse(0),
                        sinceACollective(present.values().stream()));
    }

    /** A rank that has left the group may be what the others wait for, and one that is not seen may be at work. */
    private long allStill() {
        boolean areAllSeen = roster.isFull()
                && present.size()
                        == roster.entries().stream()
                                .filter(Roster.Entry::present)
                                .count();
        return !areAllSeen || present.isEmpty()
                ? 0
                : Stream.concat(
                                present.values().stream(),
                                liveOutsiders()
                                        .filter(one -> one.phase() == Outsider.Phase.FINISHING)
                                        .map(Outsider::position))
                        .mapToLong(HangLength::idleMillis)
                        .min()
                        .orElseThrow();
    }

    private Stream<Outsider> liveOutsiders() {
        return survey.outsiders().stream().map(Survey.Dated::outsider).filter(one -> one.fate() == null);
    }

    private static long sinceACollective(Stream<@Nullable Position> ranks) {
        return ranks.filter(Objects::nonNull)
                .filter(one -> one.state() != Position.State.LEFT
                        && !one.counts().byGroup().isEmpty())
                .mapToLong(one -> one.stillness().countedMillisAgo())
                .min()
                .orElse(Long.MAX_VALUE);
    }

    private static long stillMillis(Position rank) {
        return rank.stillness().stillMillis() - (rank.isUnresponsive() ? SAMPLE_MILLIS : 0);
    }

    private static long idleMillis(Position rank) {
        return rank.state() == Position.State.FROZEN || rank.state() == Position.State.IN_CALL
                ? stillMillis(rank)
                : rank.clues().idleMillis();
    }
}
