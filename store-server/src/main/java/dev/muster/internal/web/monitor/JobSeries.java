package dev.muster.internal.web.monitor;

import dev.muster.internal.explain.diagnosis.Finding;
import io.micrometer.core.instrument.MultiGauge;
import io.micrometer.core.instrument.Tags;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Series that name the jobs in trouble, so that an alert can reach their owners. Only so many jobs get them. */
final class JobSeries {
    private final NamedJobs named;
    private final MultiGauge findings;
    private final MultiGauge blocking;
    private final MultiGauge failures;

    JobSeries(PrometheusMeterRegistry registry, int mostJobs) {
        named = new NamedJobs(mostJobs);
        findings = MultiGauge.builder("muster.job.findings")
                .description("Findings that hold now in one job")
                .register(registry);
        blocking = MultiGauge.builder("muster.job.blocking.findings")
                .description("Findings that hold up a live run of one job")
                .register(registry);
        failures = MultiGauge.builder("muster.job.recent.failures")
                .description("Failed runs or restarts of one job in the last 30 minutes")
                .register(registry);
    }

    void update(Report report, Map<String, Integer> recentFailures) {
        Map<String, Map<Finding.Kind, Integer>> byJob = countByJob(report.findings());
        Set<String> troubled = new LinkedHashSet<>(byJob.keySet());
        troubled.addAll(recentFailures.keySet());
        named.chooseFrom(troubled);

        findings.register(rowsOf(byJob, byJob), true);
        blocking.register(rowsOf(byJob, countByJob(report.blockingFindings())), true);
        failures.register(
                named.stream()
                        .map(job ->
                                MultiGauge.Row.of(Tags.of(NamedJobs.LABEL, job), recentFailures.getOrDefault(job, 0)))
                        .toList(),
                true);
    }

    /** A row for each kind of finding that a job has, so that both gauges have the same series. */
    private List<MultiGauge.Row<Number>> rowsOf(
            Map<String, Map<Finding.Kind, Integer>> all, Map<String, Map<Finding.Kind, Integer>> counted) {
        return named.stream()
                .flatMap(job -> all.getOrDefault(job, Map.of()).keySet().stream()
                        .map(kind -> MultiGauge.Row.of(
                                Tags.of(NamedJobs.LABEL, job, "kind", kind.label()),
                                counted.getOrDefault(job, Map.of()).getOrDefault(kind, 0))))
                .toList();
    }

    private static Map<String, Map<Finding.Kind, Integer>> countByJob(List<Finding> all) {
        Map<String, Map<Finding.Kind, Integer>> byJob = new LinkedHashMap<>();
        for (Finding finding : all) {
            String job = finding.place().store();
            if (job != null) {
                byJob.computeIfAbsent(job, unused -> new EnumMap<>(Finding.Kind.class))
                        .merge(finding.kind(), 1, Integer::sum);
            }
        }
        return byJob;
    }
}
