package dev.muster.internal.web.monitor;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Diagnosis;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.RefusalDiagnosis;
import dev.muster.internal.explain.diagnosis.SplitLaunches;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.explain.positions.GpuUse;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.host.jobs.HostedJob;
import dev.muster.internal.host.jobs.JobDiagnosis;
import dev.muster.internal.host.jobs.JobInsight;
import dev.muster.internal.host.replica.Absences;
import dev.muster.internal.host.shared.ServedStore;
import dev.muster.internal.host.telemetry.Outcomes;
import dev.muster.internal.net.transport.Clock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Diagnoses every store on demand and every second, or every few if they are big, away from the stores' own threads. Thread-safe. */
public final class Monitor implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Monitor.class);
    private static final long PERIOD_MILLIS = 1000;
    private static final int LAG_SAMPLES = 60;
    private static final int MOST_JOBS_FOLLOWED_CLOSELY = 250;
    /** A view costs a store's thread time for each connection, so a big one is reused: 0.8 s at 16,000. */
    private static final long CONNECTIONS_PER_MILLI_OF_REUSE = 20;
    /** While nobody asks, diagnosis serves only the log, and a big server has it less often: every 4 s at 16,000. */
    private static final long CONNECTIONS_PER_MILLI_UNASKED = 4;

    private static final long LONGEST_UNASKED_MILLIS = 20_000;

    private final Stores stores;
    private final long stallAfterMillis;
    private final boolean showsCode;
    private final FindingLog findingLog;
    private final HistoryRecorder recorder;
    private final OpenRunVerdicts openRuns;
    private final PaceHistories paces = new PaceHistories();
    private final Notifications notifications;
    private final @Nullable LeadersFindings leader;
    private final AtomicLongArray lagNanos = new AtomicLongArray(LAG_SAMPLES);
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(task -> {
        Thread thread = new Thread(task, "muster-monitor");
        thread.setDaemon(true);
        return thread;
    });
    private volatile Consumer<Report> listener = report -> {};
    private volatile @Nullable Report latest;
    private int nextLagSample;
    private boolean failing;

    private Monitor(
            Stores stores,
            Duration stallAfter,
            boolean showsCode,
            History history,
            Notifications notifications,
            @Nullable Member member) {
        this.showsCode = showsCode;
        this.recorder = new HistoryRecorder(
                member == null ? history : member.history(), stores.telemetry(), showsCode, notifications::ended);
        this.notifications = notifications;
        this.stores = stores;
        this.openRuns = new OpenRunVerdicts(stores);
        this.findingLog = new FindingLog(
                line -> LOG.warn("{}", line),
                stores.telemetry(),
                finding -> notifications.found(finding, stores.telemetry().owners()));
        this.stallAfterMillis = stallAfter.toMillis();
        this.leader = member == null ? null : new LeadersFindings(member, this::reportOrLast);
    }

    public static Monitor start(
            Stores stores,
            Duration stallAfter,
            boolean showsCode,
            History history,
            Notifications notifications,
            @Nullable Member member) {
        Monitor monitor = new Monitor(stores, stallAfter, showsCode, history, notifications, member);
        monitor.timer.scheduleWithFixedDelay(monitor::tick, PERIOD_MILLIS, PERIOD_MILLIS, MILLISECONDS);
        return monitor;
    }

    /** The present state, or for a big server one at most a second old. Blocks, so not for event loops. */
    public synchronized Report report() throws TimeoutException {
        Report report = latest;
        if (report == null || !isFresh(report)) {
            // Taken first, so that the diagnosis sees how each of them ended.
            Outcomes.News ended = stores.telemetry().outcomes().takeEnded();
            try {
                boolean follows = leader != null && !leader.isLeading();
                // Asked first, as that brings this member's copies up to date.
                LeadersFindings.Answer ofLeader = leader != null && follows ? leader.fetch() : null;
                report = diagnose(
                        stores.served(
                                job -> ofLeader != null && ofLeader.insights().containsKey(job)),
                        follows,
                        ofLeader);
            } finally {
                recorder.file(ended, report);
            }
            findingLog.update(report.withoutCopies().findings(), report.atMillis());
            stores.telemetry()
                    .outcomes()
                    .takeRestarts()
                    .forEach(job -> notifications.restarted(
                            job, stores.telemetry().owners().of(job)));
            paces.note(report);
            latest = report;
            listener.accept(report);
        }
        return report;
    }

    /** One store as it is now, with only its own findings. Blocks, so not for event loops. */
    public Report reportOn(ServedStore store) throws TimeoutException {
        Report report = diagnose(List.of(store), false, null);
        return new Report(report.atMillis(), report.stores(), report.findingsIn(store.name()));
    }

    /** As {@link #report}, for somebody who is looking on. The jobs' pace is then taken more often for a while. */
    public Report reportForViewer() throws TimeoutException {
        Report report = report();
        if (report.stores().size() <= MOST_JOBS_FOLLOWED_CLOSELY) {
            report.stores().stream()
                    .flatMap(store -> Stream.ofNullable(stores.job(store.name())))
                    .forEach(HostedJob::noteViewer);
        }
        return report;
    }

    public PaceHistories paces() {
        return paces;
    }

    /** The listener is given each new report, and must not block. */
    public void onReport(Consumer<Report> newListener) {
        listener = newListener;
    }

    /** Makes the next report a new one, so that whoever changed something sees the change. */
    public synchronized void forget() {
        latest = null;
    }

    /** Puts the last runs in the history. Call it once the stores have closed. */
    public void finishHistory() {
        recorder.fileAll(stores.telemetry().outcomes().takeEnded(), latest);
    }

    /** As {@link #finishHistory}, while the stores are open. Runs that still have members are filed as they stand. */
    public synchronized void finishHistoryEarly() {
        forget();
        Report last = reportOrLast();
        timer.shutdown();
        Outcomes.News ended = stores.telemetry().outcomes().takeEnded();
        Set<List<?>> filed = new HashSet<>();
        recorder.fileAll(
                new Outcomes.News(
                        Stream.concat(
                                        ended.runs().stream(),
                                        last.stores().stream().flatMap(Report.Store::runsCutShort))
                                .filter(run ->
                                        filed.add(List.of(run.store(), run.run().number())))
                                .toList(),
                        ended.commands()),
                last);
    }

    /** The runs that are not in the history yet, as it would show them if this process, on that host, were killed now. */
    public List<PastRun> unfiledRuns(String host) {
        Report last = latest;
        Report report = last == null ? reportOrLast() : last;
        return recorder.unfiled(report, openRuns.in(report, host));
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }

    /** As {@link #report}, but a stuck store gives the last good one: that is when metrics are needed most. */
    public Report reportOrLast() {
        try {
            return report();
        } catch (TimeoutException e) {
            Report last = latest;
            return last == null ? new Report(Clock.nowMillis(), List.of(), List.of()) : last;
        }
    }

    /** The worst of the last minute's samples, so that a scrape misses none. */
    double lagSeconds() {
        long worst = 0;
        for (int i = 0; i < LAG_SAMPLES; i++) {
            worst = Math.max(worst, lagNanos.get(i));
        }
        return worst / 1e9;
    }

    private static boolean isFresh(Report report) {
        long reuseMillis = Math.min(PERIOD_MILLIS, report.size() / CONNECTIONS_PER_MILLI_OF_REUSE);
        return Clock.nowMillis() - report.atMillis() < reuseMillis;
    }

    private boolean isDue() {
        Report last = latest;
        return last == null
                || Clock.nowMillis() - last.atMillis()
                        >= Math.min(LONGEST_UNASKED_MILLIS, last.size() / CONNECTIONS_PER_MILLI_UNASKED);
    }

    private void tick() {
        Duration lag = StoreWait.LIMIT;
        try {
            lag = new StoreWait().await(stores.probeLoops());
            if (isDue()) {
                report();
            }
            failing = false;
        } catch (TimeoutException | RuntimeException e) {
            if (!failing && !timer.isShutdown()) {
                LOG.warn("Findings are not being updated", e);
            }
            failing = true;
        }
        lagNanos.set(nextLagSample, lag.toNanos());
        nextLagSample = (nextLagSample + 1) % LAG_SAMPLES;
    }

    private Report diagnose(List<ServedStore> ports, boolean follows, LeadersFindings.@Nullable Answer ofLeader)
            throws TimeoutException {
        StoreWait wait = new StoreWait();
        List<Report.Store> seen = new ArrayList<>();
        List<Finding> findings = new ArrayList<>();
        SplitLaunches split = new SplitLaunches();
        boolean isUnready = leader != null && !leader.isReady();
        // One store at a time, so that a thread that owns many serves its clients in between.
        for (ServedStore store : ports) {
            StoreView view = wait.await(store.view());
            HostedJob job = stores.job(store.name());
            long itsStallAfter = job == null ? stallAfterMillis : job.stallAfterMillis(stallAfterMillis);
            boolean isCopy = follows && job != null && job.isReplicated();
            String name = store.name();
            JobDiagnosis.Result result;
            if (job == null) {
                result = new JobDiagnosis.Result(Diagnosis.of(name, view, itsStallAfter), JobInsight.NONE, Map.of());
            } else if (isCopy && ofLeader != null) {
                result = new JobDiagnosis.Result(
                        findingsIn(name, ofLeader.findings()),
                        ofLeader.insights().getOrDefault(name, JobInsight.NONE),
                        Map.of());
            } else if (isCopy) {
                result = new JobDiagnosis.Result(
                        Diagnosis.of(name, view, itsStallAfter).stream()
                                .map(finding ->
                                        finding.whileOutOfTouch(job.absences().hosts()))
                                .toList(),
                        JobInsight.NONE,
                        Map.of());
            } else {
                result = job.diagnosis()
                        .examine(
                                view,
                                findingsIn(name, refusals()),
                                job.absences().hosts(),
                                itsStallAfter,
                                showsCode);
            }
            seen.add(new Report.Store(
                    name,
                    store.port(),
                    store.leased(),
                    view,
                    job == null ? GpuUse.NONE : job.surveys().gpus(),
                    job == null ? Absences.NONE : job.absences(),
                    isCopy,
                    job != null && job.isReplicated() && (isUnready || (isCopy && ofLeader == null)),
                    result.insight(),
                    result.pending()));
            findings.addAll(result.findings());
            if (!isCopy || ofLeader == null) {
                split.add(name, view, itsStallAfter);
            }
        }
        findings.addAll(split.acrossJobs());
        long now = Clock.nowMillis();
        findings.addAll(refusals());
        findings.sort(Comparator.comparing(Finding::kind));
        seen.sort(Comparator.comparing(
                        (Report.Store store) -> store.leased() || store.view().declared())
                .thenComparing(Report.Store::name));
        Report report = new Report(now, seen, findings);
        for (Report.Store store : seen) {
            if (store.isCopy()) {
                recorder.forget(store.name());
            } else {
                recorder.note(store.name(), store.view(), report.findingsIn(store.name()));
            }
        }
        return report;
    }

    private List<Finding> refusals() {
        return RefusalDiagnosis.of(stores.telemetry().recentRefusals(), Clock.nowMillis(), stores.isInAgent());
    }

    private static List<Finding> findingsIn(String store, List<Finding> all) {
        return all.stream()
                .filter(finding -> store.equals(finding.place().store()))
                .toList();
    }
}
