package dev.muster.internal.host.jobs;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.Absentees;
import dev.muster.internal.explain.diagnosis.CollectiveDiagnosis;
import dev.muster.internal.explain.diagnosis.Diagnosis;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.IdleDiagnosis;
import dev.muster.internal.explain.diagnosis.Recurrences;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Progress;
import dev.muster.internal.explain.positions.Survey;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Puts together what a job's store shows and what its agents say, from one view of it to the next. Thread-safe. */
public final class JobDiagnosis {

    /**
     * One diagnosis.
     *
     * @param pending the runs that have failed and have no verdict yet, each with what it waits for */
    public record Result(List<Finding> findings, JobInsight insight, Map<Long, CompletableFuture<?>> pending) {}

    private final String name;
    private final Surveys surveys;
    private final Pulses pulses;
    private final Supplier<Owner> owner;
    private final Inquests inquests;
    private final Recurrences recurrences = new Recurrences();

    JobDiagnosis(String name, Surveys surveys, Pulses pulses, Supplier<Owner> owner) {
        this.owner = owner;
        this.name = name;
        this.surveys = surveys;
        this.pulses = pulses;
        this.inquests = new Inquests(surveys);
    }

    /**
     * Diagnoses this view, and asks the agents for what the next will need.
     *
     * @param refusals the findings of clients that the job's store has refused, which may be why a run fails */
    public synchronized Result examine(
            StoreView view,
            List<Finding> refusals,
            List<String> absentHosts,
            long stallAfterMillis,
            boolean showsCode) {
        Position.Detail detail = showsCode ? Position.Detail.SITE : Position.Detail.NONE;
        boolean lacksRanks = view.runs().stream()
                .anyMatch(run -> run.state() == StoreView.Phase.FORMING
                        && view.atMillis() - run.openedAtMillis() >= stallAfterMillis / 2);
        Survey seen = surveys.ofStall(detail, lacksRanks);
        Survey survey = seen.equals(Survey.NONE) && !lacksRanks
                ? seen
                : seen.withSilent(absentHosts).plus(surveys.departures(detail));
        pulses.review(view);
        List<Finding> found = recurrences.news(find(view, survey, stallAfterMillis), view.atMillis(), stallAfterMillis);
        Map<Long, CompletableFuture<?>> pending = inquests.review(
                view,
                Stream.concat(found.stream(), refusals.stream()).toList(),
                absentHosts,
                showsCode ? Position.Detail.STACK : Position.Detail.NONE);
        surveys.forgetEnded(view, inquests::isOpen);
        Map<Long, Verdict> verdicts = inquests.verdicts();
        List<String> outOfTouch = Stream.concat(absentHosts.stream(), pulses.silentHosts(view.atMillis()).stream())
                .distinct()
                .toList();
        Map<Long, Progress> progress = new HashMap<>();
        view.runs()
                .forEach(run ->
                        Optional.ofNullable(pulses.progressOf(run)).ifPresent(its -> progress.put(run.number(), its)));
        return new Result(
                found.stream()
                        // The first to fail may be a victim, so that is told only with the cause.
                        .filter(finding -> finding.kind() != Finding.Kind.LOST_WORKER
                                || !pending.containsKey(finding.place().run()))
                        .map(finding -> withCause(finding, view, verdicts).whileOutOfTouch(outOfTouch))
                        .toList(),
                new JobInsight(owner.get(), pulses.isStarting() && view.runs().isEmpty(), verdicts, progress),
                pending);
    }

    private List<Finding> find(StoreView view, Survey survey, long stallAfterMillis) {
        List<Finding> findings = new ArrayList<>(Diagnosis.of(name, view, stallAfterMillis));
        findings.replaceAll(finding -> Absentees.addTo(finding, view, survey));
        findings.addAll(CollectiveDiagnosis.of(name, view, survey, stallAfterMillis));
        findings.addAll(IdleDiagnosis.of(name, view, survey, findings, stallAfterMillis));
        view.runs().stream()
                .flatMap(run -> Stream.ofNullable(pulses.slowRanksOf(name, run, view.atMillis())))
                .forEach(findings::add);
        return findings;
    }

    private static Finding withCause(Finding finding, StoreView view, Map<Long, Verdict> verdicts) {
        Long number = finding.place().run();
        Verdict verdict = number == null || finding.kind() != Finding.Kind.LOST_WORKER ? null : verdicts.get(number);
        return verdict == null
                ? finding
                : Stream.concat(view.runs().stream(), view.history().stream())
                        .filter(run -> Objects.equals(number, run.number()))
                        .map(run -> verdict.explain(finding, Objects.requireNonNull(run.roster())))
                        .findAny()
                        .orElse(finding);
    }
}
