package dev.muster.internal.monitor;

import dev.muster.internal.declared.Incident;
import dev.muster.internal.declared.Roster;
import dev.muster.internal.declared.RunResult;
import dev.muster.internal.diagnosis.Finding;
import dev.muster.internal.diagnosis.Text;
import dev.muster.internal.history.History;
import dev.muster.internal.history.PastRun;
import dev.muster.internal.limits.Recent;
import dev.muster.internal.link.Frame;
import dev.muster.internal.runs.Ending;
import dev.muster.internal.runs.RunSummary;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.server.Outcomes;
import dev.muster.internal.store.StoreView;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Remembers each run's findings, and puts the run in the history with them once it has ended. Thread-safe. */
final class Chronicle {
    private static final int MOST_RUNS = 1024;

    /** A store's name and numbers are used again once it has gone. */
    private record RunId(String store, long number, long openedAtMillis) {
        static RunId betweenRuns(String store) {
            return new RunId(store, 0, 0);
        }
    }

    private final History history;

    private final Map<RunId, RunNotes> notes = Recent.map(MOST_RUNS);

    Chronicle(History history) {
        this.history = history;
    }

    /** A finding that names no run goes with each that was under way, or else with the command if that fails. */
    synchronized void note(String store, StoreView view, List<Finding> findings) {
        Map<Long, StoreView.Run> runs = new HashMap<>();
        if (!findings.isEmpty()) {
            Stream.concat(view.history().stream(), view.runs().stream()).forEach(run -> runs.put(run.number(), run));
        }
        for (Finding finding : findings) {
            Long number = finding.place().run();
            if (number == null && view.declared() && view.runs().isEmpty()) {
                notesOf(RunId.betweenRuns(store)).saw(finding, view.atMillis());
            }
            for (StoreView.Run run : number == null
                    ? view.runs()
                    : Stream.ofNullable(runs.get(number)).toList()) {
                notesOf(new RunId(store, run.number(), run.openedAtMillis())).saw(finding, view.atMillis());
            }
        }
    }

    synchronized void file(Outcomes.News news) {
        news.runs().forEach(one -> history.add(id -> describe(id, one)));
        news.commands().forEach(one -> history.add(id -> describe(id, one)));
    }

    private RunNotes notesOf(RunId run) {
        return notes.computeIfAbsent(run, unused -> new RunNotes());
    }

    private RunNotes takeNotesOf(RunId run) {
        return Objects.requireNonNullElseGet(notes.remove(run), RunNotes::new);
    }

    private PastRun describe(long id, Outcomes.FailedCommand command) {
        RunNotes found = takeNotesOf(RunId.betweenRuns(command.store()));
        Frame.CommandFailed how = command.how();
        String exited = "the command exited with status " + how.status();
        String host = Text.printable(command.host());
        return new PastRun(
                id,
                command.store(),
                0,
                true,
                "",
                null,
                null,
                0,
                (how.hadRanks() ? RunResult.Outcome.FAILED : RunResult.Outcome.UNFORMED).label(),
                command.linkedAtMillis(),
                null,
                command.endedAtMillis(),
                new PastRun.End("command-failed", exited + " on " + host, command.endedAtMillis(), null),
                how.error().isEmpty()
                        ? null
                        : new PastRun.Failure(
                                null, host, how.pid(), command.endedAtMillis(), Text.printable(how.error())),
                found.seenSince(command.linkedAtMillis()),
                found.isCut());
    }

    private PastRun describe(long id, Outcomes.Ended ended) {
        RunSummary run = ended.run();
        Roster roster = ended.roster();
        long endedAtMillis = Objects.requireNonNull(run.goneAtMillis());
        RunNotes found = takeNotesOf(new RunId(ended.store(), run.number(), run.openedAtMillis()));
        return new PastRun(
                id,
                ended.store(),
                run.number(),
                roster != null,
                Text.key(run.prefix()),
                roster == null ? null : Text.printable(roster.address().endpoint()),
                roster == null ? null : roster.worldSize(),
                run.peakMembers(),
                ended.outcome(),
                run.openedAtMillis(),
                run.formedAtMillis(),
                endedAtMillis,
                describe(run.ending(), endedAtMillis),
                describe(roster == null ? null : roster.firstFailure()),
                found.seenSince(0),
                found.isCut());
    }

    private static PastRun.End describe(@Nullable Ending ending, long endedAtMillis) {
        if (ending == null) {
            return new PastRun.End(
                    "store-closed", "the server stopped, or the lease was released", endedAtMillis, null);
        }
        // Which rank was the first to be stopped means nothing.
        Worker cause = ending.reason() == Ending.Reason.STOPPED ? null : ending.cause();
        return new PastRun.End(
                ending.reason().label(),
                ending.reason().description(),
                ending.atMillis(),
                cause == null
                        ? null
                        : new PastRun.Cause(cause.address(), cause.port(), cause.pid(), cause.rank(), cause.host()));
    }

    private static PastRun.@Nullable Failure describe(@Nullable Incident first) {
        return first == null
                ? null
                : new PastRun.Failure(
                        first.worker().rank(),
                        first.worker().host(),
                        first.worker().pid(),
                        first.atMillis(),
                        Text.printable(first.error()));
    }
}
