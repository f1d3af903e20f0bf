package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.RunResult.Outcome;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.attempts.CommandState;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.causes.KeptStack;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.causes.RunCauses;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.node.link.ReportFile.Attempt;
import dev.muster.internal.node.link.ReportFile.ReportedRun;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.util.RawValue;

/** What became of this command's runs, for the summary and the report. Thread-safe. */
public final class CommandReport {
    private static final int MOST_RUNS = 100_000;
    private static final int MOST_FINDINGS = 1000;
    private static final int MOST_WITH_STACKS = 16;
    private static final int MOST_ATTEMPTS = 1000;
    private static final int MOST_JOBS = 64;
    /** Runs that fail within this of each other have one cause, as when a rank is in two of them. */
    private static final long SAME_FAILURE_MILLIS = 5000;

    private record RunId(JobId job, long number) {}

    /** @param ofCommand counts if none of its runs shows why it failed */
    private record Ended(
            int number,
            long startedAtMillis,
            long endedAtMillis,
            int exitStatus,
            @Nullable Verdict ofCommand) {}

    private final Map<RunId, RunResult> runs = Recent.map(MOST_RUNS);
    private final List<String> findings = new ArrayList<>();
    private final Set<RunId> interrupted = Recent.set(MOST_RUNS);
    private final Set<RunId> lostTheirHost = Recent.set(MOST_RUNS);
    private final Map<RunId, RootCause> causes = Recent.map(MOST_RUNS);
    private final Map<RunId, List<KeptStack>> stacks = Recent.map(MOST_WITH_STACKS);
    /** For each run, its start of the command: a key of {@link #ended}, or the next one. */
    private final Map<RunId, Integer> starts = Recent.map(MOST_RUNS);

    private final Set<RunId> formed = Recent.set(MOST_RUNS);
    private final Map<JobId, ArrayDeque<RunId>> newest = Recent.map(MOST_JOBS);
    private final Map<Integer, Ended> ended = Recent.map(MOST_ATTEMPTS);
    private int endedCount;
    private final Set<RunId> unannounced = Recent.set(MOST_FINDINGS);
    private final Owner owner;
    private long formedRuns;
    private @Nullable String notRestarted;
    private String job;
    private Summary.Reach reach = Summary.Reach.NO_INIT;

    public CommandReport(String job, Owner owner) {
        this.job = job;
        this.owner = owner;
    }

    public synchronized String job() {
        return job;
    }

    /** Returns what was known of the run before. */
    synchronized @Nullable RunResult record(JobId itsJob, RunResult result) {
        if (runs.isEmpty()) {
            job = itsJob.name();
        }
        RunId id = new RunId(itsJob, result.number());
        if (!runs.containsKey(id)) {
            starts.put(id, endedCount);
            ArrayDeque<RunId> ofJob = newest.computeIfAbsent(itsJob, unused -> new ArrayDeque<>());
            ofJob.addFirst(id);
            if (ofJob.size() > CommandState.MOST_TIES) {
                ofJob.removeLast();
            }
        }
        if (result.outcome() == Outcome.COMPLETED && formed.add(id)) {
            formedRuns++;
        }
        return runs.put(id, result);
    }

    /** Newest first. */
    synchronized List<RunResult> newestRunsOf(JobId itsJob, int most) {
        return newest.getOrDefault(itsJob, new ArrayDeque<>()).stream()
                .flatMap(id -> Stream.ofNullable(runs.get(id)))
                .limit(most)
                .toList();
    }

    /** Whether every rank came to it, whatever has happened since. */
    public synchronized boolean hasFormed(JobId itsJob, long run) {
        return formed.contains(new RunId(itsJob, run));
    }

    /** In all attempts. */
    public synchronized long formedRuns() {
        return formedRuns;
    }

    /** The causes of the runs that have been judged since the last call. Each run's is returned once. */
    public synchronized List<RootCause> takeNewCauses() {
        List<RootCause> taken = unannounced.stream()
                .filter(runs::containsKey)
                .flatMap(id -> Stream.ofNullable(causeOf(id)))
                .toList();
        unannounced.clear();
        return taken;
    }

    public synchronized boolean hasNewCauses() {
        return !unannounced.isEmpty();
    }

    /** For a run in which ranks were only shown while they looked for their host. */
    synchronized void forget(JobId itsJob, long run) {
        runs.remove(new RunId(itsJob, run));
    }

    /**
     * For a failure that the server cannot be told of.
     *
     * @param lostStore null unless the rank has only lost its store or a peer, of which nothing more is known here
     */
    synchronized void recordFailure(JobId itsJob, long run, Incident failure, @Nullable RootCause lostStore) {
        RunId id = new RunId(itsJob, run);
        RunResult known = runs.get(id);
        if (known == null || known.firstFailure() != null || known.outcome() != Outcome.COMPLETED) {
            return;
        } else if (failure.how() == Exit.STOPPED) {
            runs.put(id, new RunResult(run, known.worldSize(), Outcome.STOPPED, true, null));
            return;
        }
        runs.put(id, new RunResult(run, known.worldSize(), Outcome.FAILED, true, lostStore == null ? failure : null));
        if (lostStore != null) {
            causes.putIfAbsent(id, lostStore);
        }
    }

    synchronized void recordVerdict(JobId itsJob, long run, Verdict verdict) {
        RunId id = new RunId(itsJob, run);
        if (runs.containsKey(id)) {
            if (causes.put(id, verdict.cause()) == null && isOfThisAttempt(id)) {
                unannounced.add(id);
            }
            stacks.put(id, verdict.stacks());
        }
    }

    /** The verdict is null unless the command has failed. It counts only if none of its runs shows why. */
    public synchronized void endAttempt(
            int number, long startedAtMillis, long endedAtMillis, int exitStatus, @Nullable Verdict ofCommand) {
        ended.put(endedCount++, new Ended(number, startedAtMillis, endedAtMillis, exitStatus, ofCommand));
    }

    /** For an attempt that was ended because another node's had failed. */
    public synchronized void amendAttempt(int exitStatus, @Nullable RootCause peersCause) {
        Ended last = Objects.requireNonNull(ended.get(endedCount - 1));
        ended.put(
                endedCount - 1,
                new Ended(
                        last.number,
                        last.startedAtMillis,
                        last.endedAtMillis,
                        exitStatus,
                        peersCause == null ? last.ofCommand : new Verdict(peersCause, List.of())));
    }

    /** That of the attempt that has just ended, or null. */
    public synchronized @Nullable RootCause causeOfAttempt() {
        Verdict verdict = failureOf(endedCount - 1);
        return verdict == null ? null : verdict.cause();
    }

    /** In the attempt that is ending. */
    public synchronized boolean wasLastRunStopped() {
        return runs.entrySet().stream()
                .filter(run -> isOfThisAttempt(run.getKey()))
                .reduce((older, newer) -> newer)
                .filter(run -> run.getValue().outcome() == Outcome.STOPPED)
                .isPresent();
    }

    public synchronized boolean isCauseOfARun(@Nullable RootCause cause) {
        return cause != null && runs.keySet().stream().anyMatch(id -> cause.equals(causeOf(id)));
    }

    /** The reason is a sentence. */
    public synchronized void noteNotRestarted(String why) {
        notRestarted = why;
    }

    private boolean isOfThisAttempt(RunId id) {
        return startOf(id) == endedCount;
    }

    private int startOf(RunId id) {
        return starts.getOrDefault(id, 0);
    }

    /** The node that served this run has vanished, so a clean end of the ranks here says nothing about the others. */
    synchronized void noteHostLost(JobId itsJob, long run) {
        lostTheirHost.add(new RunId(itsJob, run));
    }

    /** A rank is leaving this run after the command was told to stop. It may have saved its work, and exit with 0. */
    public synchronized void noteInterrupted(JobId itsJob, long run) {
        interrupted.add(new RunId(itsJob, run));
    }

    /** The command has ended without success, so the runs that were interrupted did not finish their work. */
    public synchronized void stopInterruptedRuns() {
        interrupted.forEach(id -> runs.computeIfPresent(
                id,
                (unused, run) -> run.outcome() == Outcome.COMPLETED
                        ? new RunResult(run.number(), run.worldSize(), Outcome.STOPPED, true, null)
                        : run));
    }

    public synchronized @Nullable RunResult run(JobId itsJob, long number) {
        return runs.get(new RunId(itsJob, number));
    }

    /** In the attempt that has just ended. */
    synchronized List<Outcome> outcomesOf(String itsJob) {
        return runs.entrySet().stream()
                .filter(run -> run.getKey().job.name().equals(itsJob) && startOf(run.getKey()) == endedCount - 1)
                .map(run -> run.getValue().outcome())
                .toList();
    }

    /** The first ones are kept, as they hold the cause. */
    synchronized void recordFinding(String json) {
        if (findings.size() < MOST_FINDINGS) {
            findings.add(json);
        }
    }

    public synchronized void noteGroupOnAnotherStore() {
        reach = Summary.Reach.ANOTHER_STORE;
    }

    public synchronized void noteRendezvous() {
        reach = Summary.Reach.RENDEZVOUS;
    }

    /** Null if this command had no rank in it. */
    synchronized @Nullable ReportedRun reported(JobId itsJob, long number) {
        RunId id = new RunId(itsJob, number);
        return runs.containsKey(id) ? reported(id) : null;
    }

    synchronized List<KeptStack> stacksOf(JobId itsJob, long number) {
        return stacks.getOrDefault(new RunId(itsJob, number), List.of());
    }

    public synchronized String summary(int exitStatus) {
        return new Summary(
                        job,
                        reportedRuns(),
                        endedCount,
                        exitStatus,
                        lastFailure(),
                        reach,
                        runs.values().stream().allMatch(run -> run.outcome() == Outcome.COMPLETED))
                .text();
    }

    public synchronized String report(int exitStatus) {
        Verdict last = lastFailure();
        List<RawValue> found =
                findings.stream().map(json -> new RawValue(json.strip())).toList();
        return JsonMapper.shared()
                        .writeValueAsString(new ReportFile(
                                job,
                                owner.jobName(),
                                owner.user(),
                                exitStatus,
                                last == null ? null : last.cause(),
                                found,
                                reportedRuns(),
                                last == null ? List.of() : last.stacks(),
                                ended.keySet().stream().map(this::attempt).toList(),
                                notRestarted))
                + "\n";
    }

    private List<ReportedRun> reportedRuns() {
        return runs.keySet().stream().map(this::reported).toList();
    }

    private ReportedRun reported(RunId id) {
        RunResult run = Objects.requireNonNull(runs.get(id));
        return ReportedRun.of(run, numberOf(startOf(id)), outcomeOf(id, run), causeOf(id));
    }

    private int numberOf(int start) {
        Ended attempt = ended.get(start);
        return attempt == null ? start : attempt.number;
    }

    private Attempt attempt(int start) {
        Ended attempt = Objects.requireNonNull(ended.get(start));
        Verdict failure = failureOf(start);
        return new Attempt(
                attempt.number,
                attempt.startedAtMillis,
                attempt.endedAtMillis,
                attempt.exitStatus,
                failure == null ? null : failure.cause(),
                failure == null ? List.of() : failure.stacks());
    }

    private @Nullable Verdict lastFailure() {
        return IntStream.iterate(Math.max(0, endedCount - 1), start -> start >= 0, start -> start - 1)
                .mapToObj(this::failureOf)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    /** That of the last run to fail, or the command's own if it failed after that run had been put right. */
    private @Nullable Verdict failureOf(int start) {
        Ended attempt = ended.get(start);
        Verdict ofCommand = attempt == null ? null : attempt.ofCommand;
        List<RunId> its =
                runs.keySet().stream().filter(id -> startOf(id) == start).toList();
        List<RunId> failed = its.stream().filter(id -> causeOf(id) != null).toList();
        RunId newestRun = its.isEmpty() ? null : its.get(its.size() - 1);
        if (failed.isEmpty()
                || (ofCommand != null
                        && !failed.contains(newestRun)
                        && Objects.requireNonNull(runs.get(newestRun)).outcome() == Outcome.COMPLETED)) {
            return ofCommand;
        }
        RunId last = failed.get(failed.size() - 1);
        // Of runs that failed together, the one whose ranks were watched knows most.
        RunId best = failed.stream()
                .filter(id -> Math.abs(failedAtMillis(id) - failedAtMillis(last)) <= SAME_FAILURE_MILLIS
                        && failedAtMillis(id) != 0)
                .filter(id -> !stacks.getOrDefault(id, List.of()).isEmpty())
                .reduce((older, newer) -> newer)
                .orElse(last);
        return new Verdict(Objects.requireNonNull(causeOf(best)), stacks.getOrDefault(best, List.of()));
    }

    private long failedAtMillis(RunId id) {
        Incident first = Objects.requireNonNull(runs.get(id)).firstFailure();
        return first == null ? 0 : first.atMillis();
    }

    /** If its server was lost before it could say, only the first failure is known here. */
    private @Nullable RootCause causeOf(RunId id) {
        RunResult run = Objects.requireNonNull(runs.get(id));
        if (run.outcome() == Outcome.COMPLETED) {
            return null;
        }
        return Optional.ofNullable(causes.get(id)).orElseGet(() -> RunCauses.of(run));
    }

    private String outcomeOf(RunId id, RunResult run) {
        return run.outcome() == Outcome.COMPLETED && lostTheirHost.contains(id)
                ? EndedRun.UNKNOWN
                : run.outcome().label();
    }
}
