package dev.muster.internal.monitor;

import dev.muster.internal.diagnosis.Finding;
import dev.muster.internal.runs.StoreView;
import dev.muster.internal.runs.StoreView.Connection;
import dev.muster.internal.runs.StoreView.Role;
import dev.muster.internal.runs.StoreView.Run;
import dev.muster.internal.runs.StoreView.RunState;
import dev.muster.internal.runs.StoreView.Standing;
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
    final Map<RunState, Integer> runs = new EnumMap<>(RunState.class);
    final Map<Finding.Kind, Integer> findings = new EnumMap<>(Finding.Kind.class);

    Totals(Report report) {
        for (Report.Store store : report.stores()) {
            StoreView snapshot = store.snapshot();
            leases += store.leased() ? 1 : 0;
            connections += snapshot.connections();
            keys += snapshot.keys();
            fullestStoreBytes = Math.max(fullestStoreBytes, snapshot.bytes());
            add(snapshot.others(), snapshot.atMillis());
            for (Run run : snapshot.runs()) {
                runs.merge(run.state(), 1, Integer::sum);
                add(run.members(), snapshot.atMillis());
            }
        }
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
