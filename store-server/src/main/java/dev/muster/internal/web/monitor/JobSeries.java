package dev.muster.internal.web.monitor;

import dev.muster.internal.explain.diagnosis.Finding;
import io.micrometer.core.instrument.MultiGauge;
import io.micrometer.core.instrument.Tags;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Series that name the jobs in trouble, so that an alert can reach their owners. Only so many jobs get them. */
final class JobSeries {
    /** Prometheus keeps the label {@code job} for the scrape's own name. */
    private static final String LABEL = "job_name";

    private final int mostJobs;
    private final MultiGauge findings;
    private final MultiGauge failures;

    /** A job keeps its place while its trouble lasts, or its alerts would come and go with other jobs'. */
    private final Set<String> named = new LinkedHashSet<>();

    JobSeries(PrometheusMeterRegistry registry, int mostJobs) {
        this.mostJobs = mostJobs;
        findings = MultiGauge.builder("muster.job.findings")
                .description("Findings that hold now in one job")
                .register(registry);
        failures = MultiGauge.builder("muster.job.recent.failures")
                .description("Failed runs or restarts of one job in the last 30 minutes")
                .register(registry);
    }

    void update(List<Finding> all, Map<String, Integer> recentFailures) {
        Map<String, Map<Finding.Kind, Integer>> byJob = new LinkedHashMap<>();
        for (Finding finding : all) {
            String job = finding.place().store();
            if (job != null) {
                byJob.computeIfAbsent(job, unused -> new EnumMap<>(Finding.Kind.class))
                        .merge(finding.kind(), 1, Integer::sum);
            }
        }
        Set<String> troubled = new LinkedHashSet<>(byJob.keySet());
        troubled.addAll(recentFailures.keySet());
        named.retainAll(troubled);
        troubled.stream().takeWhile(job -> named.size() < mostJobs).forEach(named::add);

        List<MultiGauge.Row<?>> findingRows = new ArrayList<>();
        List<MultiGauge.Row<?>> failureRows = new ArrayList<>();
        for (String job : named) {
            byJob.getOrDefault(job, Map.of())
                    .forEach((kind, count) ->
                            findingRows.add(MultiGauge.Row.of(Tags.of(LABEL, job, "kind", kind.label()), count)));
            failureRows.add(MultiGauge.Row.of(Tags.of(LABEL, job), recentFailures.getOrDefault(job, 0)));
        }
        findings.register(findingRows, true);
        failures.register(failureRows, true);
    }
}
