package dev.muster.internal.web.monitor;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.positions.Progress;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** A report summed over its stores. Store names make no label, as leases would grow the series without end. */
final class Totals {
    long leases;
    long connections;
    long keys;
    long fullestStoreBytes;
    long members;
    long waiters;
    long oldestWaitMillis;
    long staleWorkers;
    double collectivesPerSecond;
    long longestStandstillMillis;
    final Map<Finding.Kind, Integer> blocking = new EnumMap<>(Finding.Kind.class);
    final Map<Phase, Integer> runs = new EnumMap<>(Phase.class);
    final Map<Finding.Kind, Integer> findings = new EnumMap<>(Finding.Kind.class);

    Totals(Report report) {
        for (Report.Store store : report.stores()) {
            StoreView view = store.view();
            leases += store.leased() ? 1 : 0;
            connections += view.connections();
            keys += view.keys();
            fullestStoreBytes = Math.max(fullestStoreBytes, view.bytes());
            add(view.others(), view.atMillis());
            for (Progress run : store.insight().progress().values()) {
                collectivesPerSecond += run.collectivesPerSecond();
                longestStandstillMillis = Math.max(longestStandstillMillis, run.standstillMillis());
            }
            for (Run run : view.runs()) {
                runs.merge(run.state(), 1, Integer::sum);
                add(run.members(), view.atMillis());
            }
        }
        report.blockingFindings().forEach(finding -> blocking.merge(finding.kind(), 1, Integer::sum));
        report.findings().forEach(finding -> findings.merge(finding.kind(), 1, Integer::sum));
    }

    private void add(List<Connection> all, long nowMillis) {
        for (Connection connection : all) {
            if (connection.role() == Role.MEMBER) {
                members++;
                staleWorkers += connection.standing() == Standing.STALE ? 1 : 0;
            }
            if (connection.waiting() != null) {
                waiters++;
                oldestWaitMillis = Math.max(
                        oldestWaitMillis, nowMillis - connection.waiting().sinceMillis());
            }
        }
    }
}
