package dev.muster.internal.explain.causes;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One rank of a run that has failed.
 *
 * @param position where it was at the failure, or null if it was not watched
 * @param how null if it was still there then, and its later end shows nothing
 * @param leftAtMillis by the server's clock
 */
record Witness(
        Worker worker,
        @Nullable Position position,
        @Nullable Exit how,
        String error,
        long leftAtMillis) {
    /** A rank that is aborted or exits after so long in a collective has most likely given up on it. */
    private static final long WAITED_MILLIS = 2000;

    /** In the order in which they left, after the first to fail. */
    static List<Witness> in(Evidence evidence) {
        Incident first = evidence.roster().first();
        List<Witness> all = new ArrayList<>();
        Stream.concat(
                        Stream.ofNullable(first).map(Incident::worker),
                        evidence.roster().entries().stream().map(Roster.Entry::worker))
                .distinct()
                .forEach(worker -> all.add(
                        of(worker, evidence, first != null && first.worker().equals(worker) ? first : null)));
        all.subList(first == null ? 0 : 1, all.size())
                .sort(Comparator.comparingLong(Witness::leftAtMillis).thenComparingInt(Witness::rank));
        return all;
    }

    private static Witness of(Worker worker, Evidence evidence, @Nullable Incident first) {
        int rank = Objects.requireNonNull(worker.rank());
        Position seen = evidence.atFailure().position(evidence.run(), rank);
        Survey.Sighting departure = evidence.departures().ranks().get(new RankId(evidence.run(), rank));
        Position last = departure == null ? null : departure.position().lastSeen();
        Clues.Fate fate = last == null ? null : last.clues().fate();
        if (first != null) {
            // One that failed after its destroy has left its line among the outsiders.
            Position failed = evidence.departures().outsiders().stream()
                    .map(Survey.Dated::outsider)
                    .filter(one -> Objects.equals(one.pid(), worker.pid())
                            && one.host().equals(worker.host())
                            && fate != null
                            && fate.how() == Exit.GOODBYE)
                    .map(Outsider::position)
                    .findAny()
                    .orElse(last);
            return new Witness(worker, failed, first.how(), first.error(), first.atMillis());
        } else if (departure == null || last == null || fate == null) {
            return new Witness(worker, seen, null, "", Long.MAX_VALUE);
        }
        // A rank that was held up elsewhere may wake, begin its collective, and only then find its peers gone.
        boolean wentOn = seen != null
                && seen.state() != Position.State.LEFT
                && (fate.how() == Exit.STOPPED
                        || fate.how() == Exit.GOODBYE
                        || seen.isUnresponsive()
                        || wasHeldUp(seen, last, fate));
        return wentOn
                ? new Witness(worker, seen, null, "", Long.MAX_VALUE)
                : new Witness(worker, last, fate.how(), fate.error(), departure.sinceMillis());
    }

    private static boolean wasHeldUp(Position seen, Position last, Clues.Fate fate) {
        return seen.stillness().countedMillisAgo() >= WAITED_MILLIS
                && (!seen.counts().equals(last.counts()) || !ErrorTexts.isVictims(fate.error()));
    }

    int rank() {
        return Objects.requireNonNull(worker.rank());
    }

    boolean hasFailed() {
        return how == Exit.CRASHED || how == Exit.INIT_FAILED;
    }

    boolean hasFailedByItself() {
        return hasFailed() && !isVictim();
    }

    /** Whether it timed out, was aborted by a watchdog, or lost a peer or its store. */
    boolean isVictim() {
        return hasTimedOut() || (hasFailed() && (ErrorTexts.isVictims(error) || ErrorTexts.isVictims(origin())));
    }

    boolean hasTimedOut() {
        boolean saysLittle =
                error.startsWith(ErrorTexts.KILLED_BY + "SIGABRT") || error.startsWith(ErrorTexts.EXITED_WITH);
        return how == Exit.INIT_FAILED
                || (hasFailed()
                        && (ErrorTexts.isTimeout(error)
                                || ErrorTexts.isTimeout(origin())
                                || ErrorTexts.mayBeWatchdogsAbort(error)
                                || (saysLittle && position != null && position.hasStalledFor(WAITED_MILLIS))));
    }

    /** A program may catch PyTorch's error, and raise one of its own. */
    private String origin() {
        return position == null ? "" : position.clues().handling();
    }
}
