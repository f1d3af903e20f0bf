package dev.muster.internal.web.monitor;

import dev.muster.internal.explain.positions.Progress;
import io.micrometer.core.instrument.MultiGauge;
import io.micrometer.core.instrument.Tags;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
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
                .description("Time for which one job had begun no collective, when it was last asked")
                .register(registry);
    }

    void update(Report report) {
        Map<String, Progress> byJob = new LinkedHashMap<>();
        report.stores()
                .forEach(store -> Optional.ofNullable(store.pace()).ifPresent(pace -> byJob.put(store.name(), pace)));
        named.chooseFrom(byJob.keySet());
        rates.register(rowsOf(byJob, Progress::collectivesPerSecond), true);
        lastMoves.register(rowsOf(byJob, pace -> pace.standstillMillis() / 1000.0), true);
    }

    private List<MultiGauge.Row<Number>> rowsOf(Map<String, Progress> byJob, ToDoubleFunction<Progress> value) {
        return named.stream()
                .map(job -> MultiGauge.Row.of(
                        Tags.of(NamedJobs.LABEL, job),
                        value.applyAsDouble(byJob.getOrDefault(job, new Progress(0, 0, 0)))))
                .toList();
    }
}
