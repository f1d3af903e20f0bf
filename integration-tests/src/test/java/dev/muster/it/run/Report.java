package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** What {@code muster run --report} wrote. */
public record Report(
        String job,
        int exitStatus,
        Cause rootCause,
        List<Finding> findings,
        List<Run> runs,
        List<Attempt> attempts,
        String notRestarted) {
    public record Attempt(int number, int exitStatus, Cause rootCause) {}

    public record Cause(String kind, List<Integer> ranks, List<String> hosts, String message) {}

    public record Finding(String kind, Long run, String message, List<Integer> ranks) {}

    public record Run(long number, int worldSize, String outcome, Failure firstFailure, Cause rootCause) {}

    public record Failure(int rank, String host, long pid, long atMillis, String error) {}

    public static Report read(Path file) {
        return JsonMapper.shared()
                .readerFor(Report.class)
                .with(DeserializationFeature.FAIL_ON_MISSING_CREATOR_PROPERTIES)
                .readValue(withCauses(JsonMapper.shared().readTree(file)));
    }

    /** The released agents write none. */
    private static JsonNode withCauses(JsonNode report) {
        Stream.concat(Stream.of(report), report.path("runs").valueStream())
                .forEach(part -> ((ObjectNode) part).putIfAbsent("rootCause", null));
        ((ObjectNode) report).putIfAbsent("attempts", null);
        ((ObjectNode) report).putIfAbsent("notRestarted", null);
        return report;
    }

    /** Such as {@code failed 2}, with the world size. */
    public List<String> outcomes() {
        return runs.stream().map(run -> run.outcome + " " + run.worldSize).toList();
    }

    /** Each attempt's number, and the kind of its cause or else {@code well}. */
    public List<String> story() {
        return attempts.stream()
                .map(one -> one.number + " " + (one.rootCause == null ? "well" : one.rootCause.kind))
                .toList();
    }

    public List<String> kinds() {
        return findings.stream().map(Finding::kind).toList();
    }

    /** The first of this kind. */
    public Finding finding(String kind) {
        assertThat(kinds()).as("%s", this).contains(kind);
        return findings.get(kinds().indexOf(kind));
    }

    /** Exactly these runs took place on Muster, all completed, and nothing was found. */
    public void assertHealthy(int... worldSizes) {
        assertThat(outcomes())
                .as("%s", this)
                .isEqualTo(IntStream.of(worldSizes)
                        .mapToObj(size -> "completed " + size)
                        .toList());
        assertThat(runs).allMatch(run -> run.firstFailure == null && run.rootCause == null);
        assertThat(rootCause).isNull();
        assertThat(findings).isEmpty();
        assertThat(exitStatus).isZero();
    }

    /** Exactly these runs took place on Muster, and nothing was found but what a crash leaves. */
    public void assertRecovered(String... outcomes) {
        assertThat(outcomes()).as("%s", this).containsExactly(outcomes);
        assertThat(kinds()).as("%s", this).isSubsetOf("lost-worker", "stale-worker");
        assertThat(findings)
                .noneMatch(finding ->
                        runs.stream().anyMatch(run -> finding.run == run.number && run.outcome.equals("completed")));
        assertThat(exitStatus).isZero();
    }

    /** The command's cause is of this kind, has these words in this order, and names just these ranks. Nothing names another. */
    public void assertCause(String kind, List<Integer> ranks, String... words) {
        assertThat(rootCause).as("%s", this).isNotNull();
        assertThat(rootCause.message).containsSubsequence(words);
        assertThat(List.of(rootCause.kind, rootCause.ranks))
                .as(rootCause.message)
                .containsExactly(kind, ranks);
        assertThat(runs)
                .as("%s", this)
                .allMatch(run -> run.rootCause == null || ranks.containsAll(run.rootCause.ranks));
        // The ranks of a stalled wait are those that wait.
        assertThat(findings)
                .allMatch(finding -> finding.kind.equals("stalled-wait") || ranks.containsAll(finding.ranks));
    }

    /** The part on these runs. A finding that names no run is in every part. */
    Report between(long firstRun, long lastRun) {
        return new Report(
                job,
                exitStatus,
                null,
                findings.stream()
                        .filter(finding -> finding.run == null || (finding.run >= firstRun && finding.run <= lastRun))
                        .toList(),
                runs.stream()
                        .filter(run -> run.number >= firstRun && run.number <= lastRun)
                        .toList(),
                attempts,
                notRestarted);
    }
}
