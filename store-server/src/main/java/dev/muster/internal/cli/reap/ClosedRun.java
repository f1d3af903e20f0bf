package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.reap.Ownership.Held;
import dev.muster.internal.cli.reap.ProcFs.LocalProcess;
import dev.muster.internal.cli.reap.ReapPlan.Target;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** A closed run with processes on this host that only {@code --run} would end: they may be frozen, or healthy. */
record ClosedRun(String store, long number, List<Long> pids) {
    static List<ClosedRun> find(
            Ownership ownership, List<LocalProcess> processes, Selection selection, List<Target> listed) {
        if (selection.run() != null) {
            return List.of();
        }
        Set<Long> listedPids = listed.stream()
                .filter(target -> target.sparedBecause() == null)
                .map(Target::pid)
                .collect(Collectors.toSet());
        Set<Selection> seen = new HashSet<>();
        List<ClosedRun> found = new ArrayList<>();
        for (Held held : processes.stream()
                .flatMap(process -> ownership.of(process).stream())
                .toList()) {
            Reported connection = held.connection();
            Reported.Run run = connection.run();
            Selection named = new Selection(connection.store(), connection.runNumber());
            if (run == null || !run.isClosed() || !selection.covers(connection) || !seen.add(named)) {
                continue;
            }
            List<Long> pids = new ReapPlan(ownership, processes, named)
                    .targets().stream()
                            .filter(target -> target.sparedBecause() == null && !listedPids.contains(target.pid()))
                            .map(Target::pid)
                            .sorted()
                            .toList();
            if (!pids.isEmpty()) {
                found.add(new ClosedRun(connection.store(), run.number(), pids));
            }
        }
        found.sort(Comparator.comparing(ClosedRun::store).thenComparing(ClosedRun::number));
        return found;
    }
}
