package dev.muster.internal.monitor;

import dev.muster.internal.declared.Incident;
import dev.muster.internal.declared.Roster;
import dev.muster.internal.diagnosis.Finding;
import dev.muster.internal.diagnosis.Text;
import dev.muster.internal.history.History;
import dev.muster.internal.history.PastRun;
import dev.muster.internal.limits.Recent;
import dev.muster.internal.link.Link;
import dev.muster.internal.runs.Ending;
import dev.muster.internal.runs.RunSummary;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.server.Outcomes;
import dev.muster.internal.store.StoreView;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Remembers each run's findings, and puts the run in the history with them once it has ended. Thread-safe. */
final class Chronicle {
    private static final int MOST_RUNS = 1024;
    private static final int MOST_FINDINGS = 16;
    private static final int MOST_MESSAGE_CHARS = 2000;

    /** A store's name and numbers are used again once it has gone. */
    private record RunId(String store, long number, long openedAtMillis) {}

    private final History history;

    /** One more than are kept shows that there were more. */
    private final Map<RunId, Map<Object, PastRun.Note>> notes = Recent.map(MOST_RUNS);

    Chronicle(History history) {
        this.history = history;
    }

    /** A finding that names no run goes with each that was under way. */
    synchronized void note(String store, StoreView view, List<Finding> findings) {
        Map<Long, StoreView.Run> runs = new HashMap<>();
        if (!findings.isEmpty()) {
            Stream.concat(view.history().stream(), view.runs().stream()).forEach(run -> runs.put(run.number(), run));
        }
        for (Finding finding : findings) {
            Long number = finding.place().run();
            for (StoreView.Run run : number == null
                    ? view.runs()
                    : Stream.ofNullable(runs.get(number)).toList()) {
                note(new RunId(store, run.number(), run.openedAtMillis()), finding, view.atMillis());
            }
        }
    }

    synchronized void file(List<Outcomes.Ended> ended) {
        ended.forEach(one -> history.add(id -> describe(id, one)));
    }

    private void note(RunId run, Finding finding, long nowMillis) {
        Map<Object, PastRun.Note> its = notes.computeIfAbsent(run, unused -> new LinkedHashMap<>());
        PastRun.Note first = its.get(finding.identity());
        if (first != null && first.sinceMillis() == finding.sinceMillis()) {
            its.put(
                    finding.identity(),
                    new PastRun.Note(first.kind(), first.message(), first.advice(), first.sinceMillis(), nowMillis));
        } else if (first != null || its.size() <= MOST_FINDINGS) {
            // Of a trouble that came and went, as at each checkpoint, the last time is the one that may have been
            // fatal.
            its.put(
                    finding.identity(),
                    new PastRun.Note(
                            finding.kind().label(),
                            Link.cut(finding.message(), MOST_MESSAGE_CHARS),
                            Link.cut(finding.advice(), MOST_MESSAGE_CHARS),
                            finding.sinceMillis(),
                            nowMillis));
        }
    }

    private PastRun describe(long id, Outcomes.Ended ended) {
        RunSummary run = ended.run();
        Roster roster = ended.roster();
        long endedAtMillis = Objects.requireNonNull(run.goneAtMillis());
        Map<Object, PastRun.Note> found = Objects.requireNonNullElse(
                notes.remove(new RunId(ended.store(), run.number(), run.openedAtMillis())), Map.of());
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
                found.values().stream().limit(MOST_FINDINGS).toList(),
                found.size() > MOST_FINDINGS);
    }

    private static PastRun.End describe(@Nullable Ending ending, long endedAtMillis) {
        if (ending == null) {
            return new PastRun.End(
                    "store-closed", "the server stopped, or the lease was released", endedAtMillis, null);
        }
        Worker cause = ending.cause();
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
