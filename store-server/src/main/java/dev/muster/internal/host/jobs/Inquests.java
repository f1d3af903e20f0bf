package dev.muster.internal.host.jobs;

import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.causes.Evidence;
import dev.muster.internal.explain.causes.RunCauses;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.Absentees;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/**
 * Gathers the evidence on each run of a job that has failed, and keeps its verdict. As soon as a run is seen to have lost
 * a rank, every agent is asked where the others are. One thread at a time may use it.
 */
final class Inquests {
    private static final int MOST_VERDICTS = 2 * Runs.MOST_HISTORY;
    /** The findings that stood this long before a failure still count, as a hang's is gone once its ranks are. */
    private static final long STANDING_MILLIS = 5000;

    private record Standing(List<Finding> findings, long atMillis) {}

    private record Inquest(CompletableFuture<Survey> atFailure, List<Finding> before, long openedAtMillis) {}

    private final Surveys surveys;
    private final Map<Long, Standing> standing = new HashMap<>();
    private final Map<Long, Inquest> open = new HashMap<>();
    private final Set<Long> closed = Recent.set(MOST_VERDICTS);
    private final Map<Long, Verdict> verdicts = Recent.map(MOST_VERDICTS);

    Inquests(Surveys surveys) {
        this.surveys = surveys;
    }

    /** Returns the runs whose agents have yet to answer, each with that answer. */
    Map<Long, CompletableFuture<?>> review(
            StoreView view, List<Finding> findings, Collection<String> absentHosts, Position.Detail detail) {
        Map<Long, CompletableFuture<?>> pending = new HashMap<>();
        Survey departures = null;
        for (StoreView.Run run :
                Stream.concat(view.history().stream(), view.runs().stream()).toList()) {
            if (closed.contains(run.number())) {
                continue;
            } else if (!hasTrouble(run)) {
                noteHealthy(run, view.atMillis(), findingsOf(run, findings));
                continue;
            }
            Inquest inquest = open.computeIfAbsent(run.number(), unused -> begin(run, view.atMillis()));
            if (inquest.atFailure.isDone()) {
                departures = departures != null ? departures : surveys.departures(detail);
                judge(
                        run,
                        view,
                        inquest,
                        inquest.atFailure.join().in(detail).withSilent(absentHosts),
                        departures,
                        findingsOf(run, findings));
            } else {
                pending.put(run.number(), inquest.atFailure);
            }
        }
        // A run whose ranks have all withdrawn is in no view.
        standing.values().removeIf(one -> view.atMillis() - one.atMillis > 4 * STANDING_MILLIS);
        return pending;
    }

    Map<Long, Verdict> verdicts() {
        return Map.copyOf(verdicts);
    }

    boolean isOpen(long run) {
        return open.containsKey(run);
    }

    private static boolean hasTrouble(StoreView.Run run) {
        Roster roster = Objects.requireNonNull(run.roster());
        return roster.first() != null || (run.goneAtMillis() != null && roster.outcome() == RunResult.Outcome.UNFORMED);
    }

    private static List<Finding> findingsOf(StoreView.Run run, List<Finding> all) {
        return all.stream()
                .filter(one -> one.place().run() == null
                        ? one.kind() != Finding.Kind.NO_PROGRESS
                        : one.place().run() == run.number())
                // A refusal from before the run began is no part of its story.
                .filter(one -> one.kind() != Finding.Kind.REFUSED_CLIENT || one.sinceMillis() >= run.openedAtMillis())
                .toList();
    }

    private void noteHealthy(StoreView.Run run, long nowMillis, List<Finding> findings) {
        Inquest undone = open.get(run.number());
        // A replacement has taken the failed rank's seat, unless this view is merely older than the last.
        if (undone != null && undone.openedAtMillis < nowMillis) {
            open.remove(run.number());
            verdicts.remove(run.number());
        }
        if (!findings.isEmpty()) {
            standing.put(run.number(), new Standing(findings, nowMillis));
        }
    }

    private Inquest begin(StoreView.Run run, long nowMillis) {
        Incident first = Objects.requireNonNull(run.roster()).first();
        Standing before = standing.remove(run.number());
        boolean counts =
                before != null && (first == null ? nowMillis : first.atMillis()) - before.atMillis <= STANDING_MILLIS;
        return new Inquest(surveys.withStacks(), before != null && counts ? before.findings : List.of(), nowMillis);
    }

    private void judge(
            StoreView.Run run,
            StoreView view,
            Inquest inquest,
            Survey atFailure,
            Survey departures,
            List<Finding> findings) {
        Verdict verdict = RunCauses.of(new Evidence(
                run.number(),
                Objects.requireNonNull(run.roster()),
                atFailure,
                departures,
                Absentees.of(run, view, atFailure.plus(departures)),
                Stream.concat(inquest.before.stream(), findings.stream()).toList()));
        // Only the newest ended runs keep their lists of ranks.
        if (verdict != null && !(run.roster().entries().isEmpty() && verdicts.containsKey(run.number()))) {
            verdicts.put(run.number(), verdict);
        }
        if (run.goneAtMillis() != null) {
            open.remove(run.number());
            closed.add(run.number());
        }
    }
}
