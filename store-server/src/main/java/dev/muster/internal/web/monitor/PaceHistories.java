package dev.muster.internal.web.monitor;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.positions.Progress;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The last hour of each job under {@code muster run}. It is kept in memory only. Thread-safe. */
public final class PaceHistories {
    private static final int MOST_JOBS = 4096;

    private final Map<String, PaceHistory> byJob = Recent.map(MOST_JOBS);

    synchronized void note(Report report) {
        long now = report.atMillis();
        for (Report.Store store : report.stores()) {
            if (store.view().declared()) {
                note(store, report, byJob.computeIfAbsent(store.name(), unused -> new PaceHistory(now)));
            }
        }
        byJob.values().removeIf(history -> now - history.lastNotedMillis() > PaceHistory.KEPT_MILLIS);
    }

    public synchronized List<PaceHistory.Plot> plots(List<String> jobs, long nowMillis) {
        return jobs.stream()
                .flatMap(job -> Stream.ofNullable(byJob.get(job)).map(history -> history.plot(job, nowMillis)))
                .toList();
    }

    private static void note(Report.Store store, Report report, PaceHistory history) {
        Progress pace = store.pace();
        boolean isKnown = pace != null && !store.isOutdated() && Health.isCurrent(pace, store.view());
        history.note(pace != null && isKnown ? pace.collectivesPerSecond() : Double.NaN, report.atMillis());
        report.findingsIn(store.name()).stream()
                .filter(finding -> store.isHeldUpBy(finding) && finding.kind() != Finding.Kind.LOST_WORKER)
                .forEach(finding -> history.noteStall(finding.sinceMillis(), report.atMillis()));
        List<StoreView.Run> runs = store.allRuns();
        for (int i = 1; i < runs.size(); i++) {
            if (store.hasFailed(runs.get(i - 1))) {
                history.noteRestart(runs.get(i).openedAtMillis());
            }
        }
    }
}
