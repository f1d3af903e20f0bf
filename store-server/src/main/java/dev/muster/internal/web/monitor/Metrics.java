package dev.muster.internal.web.monitor;

import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.cluster.ClusterStatus;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.host.telemetry.Outcomes;
import dev.muster.internal.host.telemetry.Telemetry;
import dev.muster.internal.net.transport.Clock;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.binder.jvm.JvmGcMetrics;
import io.micrometer.core.instrument.binder.jvm.JvmMemoryMetrics;
import io.micrometer.core.instrument.binder.system.FileDescriptorMetrics;
import io.micrometer.core.instrument.binder.system.UptimeMetrics;
import io.micrometer.core.instrument.search.Search;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.prometheus.metrics.model.registry.Collector;
import io.prometheus.metrics.model.snapshots.ClassicHistogramBuckets;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot.HistogramDataPointSnapshot;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The Prometheus view of the server. Every meter reads what is kept elsewhere, so this class, which is slow to load, can
 * wait for the first scrape and miss nothing. Thread-safe.
 */
public final class Metrics implements AutoCloseable {
    public static final String CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8";

    private final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    private final JvmGcMetrics garbageCollection = new JvmGcMetrics();
    private final Monitor monitor;
    private final Outcomes outcomes;
    private final JobSeries jobSeries;
    private final PaceSeries paceSeries;
    private final @Nullable Member member;
    private ClusterStatus cluster = ClusterStatus.STANDALONE;
    private Map<String, Integer> recentFailures = Map.of();
    private Totals totals = new Totals(new Report(0, List.of(), List.of()));

    public Metrics(Stores stores, Monitor monitor, String version, int jobLabels, @Nullable Member member) {
        this.member = member;
        this.monitor = monitor;
        this.outcomes = stores.telemetry().outcomes();
        this.jobSeries = new JobSeries(registry, jobLabels);
        this.paceSeries = new PaceSeries(registry, jobLabels);
        registerOutcomes();
        registerState(stores);
        registerProcess(version);
        if (member != null) {
            registerCluster(member);
            stores.telemetry().loggedRequests();
        }
        registerEvents(stores.telemetry());
    }

    public synchronized String scrape() {
        Report report = monitor.reportOrLast().withoutCopies();
        cluster = member == null ? cluster : member.status();
        totals = new Totals(report);
        recentFailures = outcomes.recentFailures(Clock.nowMillis());
        jobSeries.update(report, recentFailures);
        paceSeries.update(report);
        return registry.scrape();
    }

    @Override
    public void close() {
        garbageCollection.close();
        registry.close();
    }

    private void registerState(Stores stores) {
        gauge(
                "muster.ready",
                "1 while the server takes new jobs, 0 while it drains or has no quorum",
                () -> stores.ready() ? 1 : 0);
        gauge("muster.leases", "Stores on leased ports", () -> totals.leases);
        gauge("muster.connections", "Store connections that have spoken", () -> totals.connections);
        gauge("muster.workers", "Workers in runs", () -> totals.members);
        gauge("muster.stale.workers", "Workers left over from a run that was replaced", () -> totals.staleWorkers);
        gauge("muster.waiters", "Connections that wait for a key or at a barrier", () -> totals.waiters);
        gauge("muster.oldest.wait.seconds", "Age of the oldest wait, or 0", () -> totals.oldestWaitMillis / 1000.0);
        gauge("muster.collectives.per.second", "The paces of all runs, added up", () -> totals.collectivesPerSecond);
        gauge(
                "muster.longest.standstill.seconds",
                "The longest that any run had begun no collective, at its last pulse",
                () -> totals.longestStandstillMillis / 1000.0);
        gauge("muster.keys", "Keys in all stores", () -> totals.keys);
        gauge("muster.fullest.store.bytes", "Bytes of the store that holds the most", () -> totals.fullestStoreBytes);
        gauge("muster.used.bytes", "Bytes counted against --max-bytes", stores::usedBytes);
        gauge("muster.max.bytes", "The value of --max-bytes", stores::maxBytes);
        gauge("muster.max.store.bytes", "The value of --max-store-bytes", stores::maxStoreBytes);
        gauge(
                "muster.event.loop.lag.seconds",
                "Worst delay of a store's thread in the last minute",
                monitor::lagSeconds);
        for (Phase state : List.of(Phase.FORMING, Phase.RUNNING, Phase.DRAINING, Phase.STALE)) {
            Supplier<Number> runs = () -> totals.runs.getOrDefault(state, 0);
            gauge("muster.runs", "Runs that have members", runs, "state", lowerCase(state));
        }
        for (Finding.Kind kind : Finding.Kind.values()) {
            Supplier<Number> findings = () -> totals.findings.getOrDefault(kind, 0);
            gauge("muster.findings", "Findings that hold now", findings, "kind", kind.label());
            if (kind.stopsARun()) {
                gauge(
                        "muster.blocking.findings",
                        "Findings that hold up a live run",
                        () -> totals.blocking.getOrDefault(kind, 0),
                        "kind",
                        kind.label());
            }
        }
    }

    private void registerCluster(Member own) {
        gauge("muster.cluster.leader", "1 on the leader", () -> cluster.role().equals("leader") ? 1 : 0);
        gauge("muster.cluster.quorum", "1 while this member is in touch with a leader", () -> cluster.quorum() ? 1 : 0);
        gauge(
                "muster.cluster.members",
                "Members, and places that await one",
                () -> cluster.members().size() + cluster.invited().size());
        gauge(
                "muster.cluster.members.up",
                "Members that answer the leader, or 0 without one",
                () -> cluster.members().stream()
                        .filter(peer -> cluster.quorum() && Boolean.TRUE.equals(peer.up()))
                        .count());
        gauge(
                "muster.cluster.lag.entries",
                "Committed entries that this member has not applied",
                () -> cluster.lagEntries());
        gauge("muster.cluster.disk.free.bytes", "Room on the disk of --data-dir", own::freeBytes);
        gauge(
                "muster.cluster.absent.links",
                "Nodes that are out of touch, and may come back",
                () -> own.isLeading() ? own.absentLinks() : 0);
        counter("muster.cluster.leader.changes", "Times that this member has seen a new leader", own::leaderChanges);
        counter(
                "muster.cluster.log.entries",
                "Entries of the log that this member has applied",
                () -> cluster.appliedIndex() + 1.0);
    }

    private void registerOutcomes() {
        gauge(
                "muster.worst.job.failures",
                "The most failed runs or restarts of any one job in the last 30 minutes",
                () -> recentFailures.values().stream()
                        .mapToInt(Integer::intValue)
                        .max()
                        .orElse(0));
    }

    private void registerEvents(Telemetry telemetry) {
        for (Counter counter : Search.in(telemetry.counters()).counters()) {
            FunctionCounter.builder(counter.getId().getName(), counter, Counter::count)
                    .description(counter.getId().getDescription())
                    .tags(counter.getId().getTags())
                    .register(registry);
        }
        Collector formation = () -> telemetry.formationTimes().read(Metrics::formationHistogram);
        registry.getPrometheusRegistry().register(formation);
    }

    private static HistogramSnapshot formationHistogram(double[] boundsSeconds, long[] counts, double sumSeconds) {
        return HistogramSnapshot.builder()
                .name("muster_run_formation_seconds")
                .help("Time from the opening of a run until it formed")
                .dataPoint(HistogramDataPointSnapshot.builder()
                        .classicHistogramBuckets(ClassicHistogramBuckets.of(boundsSeconds, counts))
                        .sum(sumSeconds)
                        .build())
                .build();
    }

    private void registerProcess(String version) {
        String java = Runtime.version().toString();
        gauge("muster.build.info", "The versions of Muster and Java", () -> 1, "version", version, "java", java);
        counter("process.cpu.seconds", "CPU time of the server", Metrics::cpuSeconds);
        new JvmMemoryMetrics().bindTo(registry);
        new FileDescriptorMetrics().bindTo(registry);
        new UptimeMetrics().bindTo(registry);
        garbageCollection.bindTo(registry);
    }

    private static double cpuSeconds() {
        return ProcessHandle.current()
                        .info()
                        .totalCpuDuration()
                        .orElse(Duration.ZERO)
                        .toMillis()
                / 1000.0;
    }

    private void gauge(String name, String help, Supplier<Number> value, String... tags) {
        Gauge.builder(name, value).description(help).tags(tags).register(registry);
    }

    private void counter(String name, String help, DoubleSupplier value) {
        // Micrometer holds the observed object weakly, so that must be this, and not the lambda.
        FunctionCounter.builder(name, this, self -> value.getAsDouble())
                .description(help)
                .register(registry);
    }

    private static String lowerCase(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }
}
