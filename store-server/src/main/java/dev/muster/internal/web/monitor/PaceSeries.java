package dev.muster.internal.web.monitor;

import dev.muster.internal.explain.positions.Progress;
import io.micrometer.core.instrument.MultiGauge;
import io.micrometer.core.instrument.Tags;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;

/** Each job's pace, for as many jobs as may have series of their own. */
final class PaceSeries {
    private final NamedJobs named;
    private final MultiGauge rates;
    private final MultiGauge lastMoves;

    PaceSeries(PrometheusMeterRegistry registry, int mostJobs) {
        named = new NamedJobs(mostJobs);
        rates = MultiGauge.builder("muster.job.collectives.per.second")
                .description("Collectives that a rank of one job begins in a second")
                .register(registry);
        lastMoves = MultiGauge.builder("muster.job.standstill.seconds")
                .description("Time for which one job had begun no collective, at its last pulse")
                .register(registry);
    }

    void update(Report report) {
        Map<String, Collection<Progress>> byJob = new LinkedHashMap<>();
        report.stores().stream()
                .filter(store -> !store.insight().progress().isEmpty())
                .forEach(store ->
                        byJob.put(store.name(), store.insight().progress().values()));
        named.chooseFrom(byJob.keySet());
        rates.register(
                rowsOf(
                        byJob,
                        runs -> runs.stream()
                                .mapToDouble(Progress::collectivesPerSecond)
                                .sum()),
                true);
        lastMoves.register(
                rowsOf(
                        byJob,
                        runs -> runs.stream()
                                        .mapToLong(Progress::standstillMillis)
                                        .max()
                                        .orElse(0)
                                / 1000.0),
                true);
    }

    private List<MultiGauge.Row<Number>> rowsOf(
            Map<String, Collection<Progress>> byJob, ToDoubleFunction<Collection<Progress>> value) {
        return named.stream()
                .map(job -> MultiGauge.Row.of(
                        Tags.of(NamedJobs.LABEL, job), value.applyAsDouble(byJob.getOrDefault(job, List.of()))))
                .toList();
    }
}
