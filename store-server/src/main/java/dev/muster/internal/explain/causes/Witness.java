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
import java.util.stream.Collectors;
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

    Witness {
        // Muster ended it, so its end says nothing against it.
        how = error.equals(ErrorTexts.ENDED_FOR_A_HANG) ? Exit.STOPPED : how;
    }

    /** In the order in which they left, after the first to fail. */
    static List<Witness> in(Evidence evidence) {
        Incident incident = evidence.roster().first();
        Witness first = incident == null ? null : ofFirst(incident, evidence);
        // After a rank's own failure, an old sample of a peer shows no hang, and must not hide its last words.
        boolean mayHaveHung = first == null || !first.hasFailedByItself();
        List<Witness> all = Stream.concat(
                        Stream.ofNullable(first),
                        evidence.roster().entries().stream()
                                .map(Roster.Entry::worker)
                                .distinct()
                                .filter(worker -> first == null || !worker.equals(first.worker))
                                .map(worker -> ofOther(worker, evidence, mayHaveHung)))
                .collect(Collectors.toCollection(ArrayList::new));
        all.subList(first == null ? 0 : 1, all.size())
                .sort(Comparator.comparingLong(Witness::leftAtMillis).thenComparingInt(Witness::rank));
        return all;
    }

    private static Witness ofFirst(Incident first, Evidence evidence) {
        Worker worker = first.worker();
        Position left = evidence.departures().position(evidence.run(), Objects.requireNonNull(worker.rank()));
        Position last = left == null ? null : left.lastSeen();
        Clues.Fate fate = last == null ? null : last.clues().fate();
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
    }

    private static Witness ofOther(Worker worker, Evidence evidence, boolean mayHaveHung) {
        int rank = Objects.requireNonNull(worker.rank());
        Position seen = evidence.atFailure().position(evidence.run(), rank);
        Survey.Sighting departure = evidence.departures().ranks().get(new RankId(evidence.run(), rank));
        Position last = departure == null ? null : departure.position().lastSeen();
        Clues.Fate fate = last == null ? null : last.clues().fate();
        if (departure == null || last == null || fate == null) {
            return new Witness(worker, seen, null, "", Long.MAX_VALUE);
        }
        // A rank that was held up elsewhere may wake, begin its collective, and only then find its peers gone.
        boolean wentOn = seen != null
                && seen.state() != Position.State.LEFT
                && (fate.how() == Exit.STOPPED
                        || fate.how() == Exit.GOODBYE
                        || (mayHaveHung && (seen.isUnresponsive() || wasHeldUp(seen, last, fate))));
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
