package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.json.JsonMapper;

/** What {@code muster run --report} wrote. */
public record Report(String job, int exitStatus, List<Finding> findings, List<Run> runs) {
    public record Finding(String kind, Long run, String message, List<Integer> ranks) {}

    public record Run(long number, int worldSize, String outcome, Failure firstFailure) {}

    public record Failure(int rank, String host, long pid, long atMillis, String error) {}

    public static Report read(Path file) {
        return JsonMapper.shared()
                .readerFor(Report.class)
                .with(DeserializationFeature.FAIL_ON_MISSING_CREATOR_PROPERTIES)
                .readValue(file);
    }

    /** Such as {@code failed 2}, with the world size. */
    public List<String> outcomes() {
        return runs.stream().map(run -> run.outcome + " " + run.worldSize).toList();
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
        assertThat(runs).allMatch(run -> run.firstFailure == null);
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

    /** The part on these runs. A finding that names no run is in every part. */
    Report between(long firstRun, long lastRun) {
        return new Report(
                job,
                exitStatus,
                findings.stream()
                        .filter(finding -> finding.run == null || (finding.run >= firstRun && finding.run <= lastRun))
                        .toList(),
                runs.stream()
                        .filter(run -> run.number >= firstRun && run.number <= lastRun)
                        .toList());
    }
}
