package dev.muster.internal.agent;

import dev.muster.internal.declared.Exit;
import dev.muster.internal.declared.Incident;
import dev.muster.internal.declared.RunResult;
import dev.muster.internal.declared.RunResult.Outcome;
import dev.muster.internal.diagnosis.ErrorTexts;
import dev.muster.internal.diagnosis.Phrases;
import dev.muster.internal.limits.Recent;
import dev.muster.internal.server.Outcomes;
import dev.muster.internal.store.EndedRun;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;

/** What became of this command's runs, for the summary and the report. Thread-safe. */
final class Journal {
    private static final int MOST_RUNS = 100_000;
    private static final int MOST_FINDINGS = 1000;

    private record RunId(JobId job, long number) {}

    private final Map<RunId, RunResult> runs = Recent.map(MOST_RUNS);
    private final List<String> findings = new ArrayList<>();
    private final Set<RunId> interrupted = Recent.set(MOST_RUNS);
    private final Set<RunId> lostTheirHost = Recent.set(MOST_RUNS);
    private String job;
    private String whyNoRank = "no Python of the command reached an init with the hook on its PYTHONPATH.";

    Journal(String job) {
        this.job = job;
    }

    /** Returns what was known of the run before. */
    synchronized @Nullable RunResult record(JobId itsJob, RunResult result) {
        if (runs.isEmpty()) {
            job = itsJob.name();
        }
        return runs.put(new RunId(itsJob, result.number()), result);
    }

    /** For a run in which ranks were only shown while they looked for their host. */
    synchronized void forget(JobId itsJob, long run) {
        runs.remove(new RunId(itsJob, run));
    }

    /**
     * For a failure that the server cannot be told of.
     *
     * @param isOwnFault false if the rank has only lost a peer, of which nothing more is known here
     */
    synchronized void recordFailure(JobId itsJob, long run, Incident failure, boolean isOwnFault) {
        runs.computeIfPresent(
                new RunId(itsJob, run),
                (id, known) -> known.firstFailure() != null || known.outcome() != Outcome.COMPLETED
                        ? known
                        : failure.how() == Exit.STOPPED
                                ? new RunResult(run, known.worldSize(), Outcome.STOPPED, true, null)
                                : new RunResult(
                                        run, known.worldSize(), Outcome.FAILED, true, isOwnFault ? failure : null));
    }

    /** The node that served this run has vanished, so a clean end of the ranks here says nothing about the others. */
    synchronized void noteHostLost(JobId itsJob, long run) {
        lostTheirHost.add(new RunId(itsJob, run));
    }

    /** A rank is leaving this run after the command was told to stop. It may have saved its work, and exit with 0. */
    synchronized void noteInterrupted(JobId itsJob, long run) {
        interrupted.add(new RunId(itsJob, run));
    }

    /** The command has ended without success, so the runs that were interrupted did not finish their work. */
    synchronized void stopInterruptedRuns() {
        interrupted.forEach(id -> runs.computeIfPresent(
                id,
                (unused, run) -> run.outcome() == Outcome.COMPLETED
                        ? new RunResult(run.number(), run.worldSize(), Outcome.STOPPED, true, null)
                        : run));
    }

    synchronized @Nullable RunResult run(JobId itsJob, long number) {
        return runs.get(new RunId(itsJob, number));
    }

    synchronized List<Outcome> outcomesOf(String itsJob) {
        return runs.entrySet().stream()
                .filter(run -> run.getKey().job.name().equals(itsJob))
                .map(run -> run.getValue().outcome())
                .toList();
    }

    /** The first ones are kept, as they hold the cause. */
    synchronized void recordFinding(String json) {
        if (findings.size() < MOST_FINDINGS) {
            findings.add(json);
        }
    }

    synchronized void noteGroupOnAnotherStore() {
        whyNoRank = "the command's groups were on another store.";
    }

    synchronized void noteRendezvous() {
        whyNoRank = "the command asked for a store, but no process group began to form on it.";
    }

    synchronized String summary(int exitStatus) {
        if (runs.isEmpty()) {
            return "no rank ever came: " + whyNoRank;
        }
        String outcomes = Outcomes.LABELS.stream()
                .map(outcome -> describe(
                        outcome,
                        runs.entrySet().stream()
                                .filter(run ->
                                        outcomeOf(run.getKey(), run.getValue()).equals(outcome))
                                .map(Map.Entry::getValue)
                                .toList()))
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining(", "));
        boolean hidesFailure =
                exitStatus != 0 && runs.values().stream().allMatch(run -> run.outcome() == Outcome.COMPLETED);
        return "job " + job + ": " + outcomes + "."
                + runs.values().stream()
                        .map(RunResult::firstFailure)
                        // A rank that only timed out is not to blame.
                        .filter(first -> first != null && first.how() == Exit.CRASHED)
                        .findFirst()
                        .map(first -> (ErrorTexts.isFollowOn(first.error())
                                        ? " First to notice a lost peer: "
                                        : " First to fail: ")
                                + first.worker().describe() + ": " + first.error())
                        .orElse(hidesFailure ? " The command then exited with status " + exitStatus + "." : "");
    }

    synchronized String report(int exitStatus) {
        StringWriter text = new StringWriter();
        try (JsonGenerator out = Fields.JSON.createGenerator(ObjectWriteContext.empty(), text)) {
            out.writeStartObject().writeStringProperty("job", job).writeNumberProperty("exitStatus", exitStatus);
            out.writeArrayPropertyStart("findings");
            findings.forEach(finding -> out.writeRawValue(finding.strip()));
            out.writeEndArray().writeArrayPropertyStart("runs");
            runs.forEach((id, run) -> write(run, outcomeOf(id, run), out));
            out.writeEndArray().writeEndObject();
        }
        return text + "\n";
    }

    private String outcomeOf(RunId id, RunResult run) {
        return run.outcome() == Outcome.COMPLETED && lostTheirHost.contains(id)
                ? EndedRun.UNKNOWN
                : run.outcome().label();
    }

    private static String describe(String outcome, List<RunResult> those) {
        if (those.isEmpty()) {
            return "";
        }
        IntSummaryStatistics sizes =
                those.stream().mapToInt(RunResult::worldSize).summaryStatistics();
        return Phrases.count(those.size(), "run") + " of "
                + (sizes.getMin() == sizes.getMax() ? "" : sizes.getMin() + " to ")
                + Phrases.count(sizes.getMax(), "rank") + " "
                + switch (outcome) {
                    case "unformed" -> "never formed";
                    case EndedRun.UNKNOWN -> "ended with an unknown outcome";
                    default -> outcome;
                };
    }

    private static void write(RunResult run, String outcome, JsonGenerator out) {
        out.writeStartObject()
                .writeNumberProperty("number", run.number())
                .writeNumberProperty("worldSize", run.worldSize())
                .writeStringProperty("outcome", outcome);
        Incident first = run.firstFailure();
        if (first == null) {
            out.writeNullProperty("firstFailure");
        } else {
            out.writeObjectPropertyStart("firstFailure")
                    .writeNumberProperty(
                            "rank", Objects.requireNonNull(first.worker().rank()))
                    .writeStringProperty("host", first.worker().host())
                    .writeNumberProperty(
                            "pid", Objects.requireNonNull(first.worker().pid()))
                    .writeNumberProperty("atMillis", first.atMillis())
                    .writeStringProperty("error", first.error())
                    .writeEndObject();
        }
        out.writeEndObject();
    }
}
