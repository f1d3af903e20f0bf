package dev.muster.internal.web.api;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.WaitGroup;
import dev.muster.internal.explain.positions.Progress;
import dev.muster.internal.web.monitor.Health;
import dev.muster.internal.web.monitor.Report;
import java.util.List;
import org.jspecify.annotations.Nullable;

record StoreJson(
        String name,
        @Nullable String owner,
        @Nullable String jobName,
        int port,
        boolean leased,
        boolean declared,
        boolean starting,
        String health,
        String summary,
        @Nullable Progress progress,
        @Nullable Integer worldSize,
        long atMillis,
        int connections,
        long keys,
        long bytes,
        List<AbsentNode> absentNodes,
        boolean absentNodesCut,
        List<LiveRunJson> runs,
        boolean runsCut,
        List<RunJson> timeline,
        boolean timelineCut,
        List<Launcher> launchers,
        boolean launchersCut,
        int otherCount,
        List<ConnectionJson> others,
        boolean othersCut,
        List<WaitJson.Folded> waits,
        boolean waitsCut) {

    record AbsentNode(String host) {}

    record Launcher(
            String id,
            boolean elastic,
            @Nullable Long assignedAtMillis,
            boolean workersCame,
            int agentCount,
            List<WorkerJson> agents,
            boolean agentsCut) {
        static Launcher of(StoreView.Launch launch, Selection wanted) {
            return new Launcher(
                    Text.key(launch.id()),
                    launch.elastic(),
                    launch.assignedAtMillis(),
                    launch.workersCame(),
                    launch.agents().size(),
                    wanted.first(launch.agents(), WorkerJson::of),
                    wanted.cuts(launch.agents()));
        }
    }

    static StoreJson of(Report.Store store, Report report, Selection wanted) {
        StoreView seen = store.view();
        List<Finding> findings = report.findingsIn(store.name());
        List<StoreView.Connection> others = wanted.pick(seen.others());
        Health health = Health.of(store, findings);
        List<WaitGroup> waits = WaitGroup.of(seen.others());
        return new StoreJson(
                store.name(),
                store.insight().owner().user(),
                store.insight().owner().jobName(),
                store.port(),
                store.leased(),
                seen.declared(),
                store.insight().isStarting(),
                Json.label(health.state()),
                health.summary(),
                store.pace(),
                seen.worldSize(),
                seen.atMillis(),
                seen.connections(),
                seen.keys(),
                seen.bytes(),
                wanted.first(store.absences().hosts(), AbsentNode::new),
                wanted.cuts(store.absences().hosts()),
                wanted.outer()
                        .first(
                                seen.runs(),
                                run -> LiveRunJson.of(
                                        run,
                                        new RunConditions(
                                                run, findings, store.absences().wholeHosts(), store.isOutdated()),
                                        store,
                                        wanted)),
                wanted.outer().cuts(seen.runs()),
                seen.history().stream()
                        .map(run -> RunJson.of(run, store.insight()))
                        .toList(),
                seen.historyCut(),
                wanted.first(seen.launches(), launch -> Launcher.of(launch, wanted)),
                wanted.cuts(seen.launches()),
                seen.others().size(),
                wanted.first(others, one -> ConnectionJson.of(one, Condition.of(one))),
                wanted.cuts(others),
                wanted.first(waits, WaitJson.Folded::of),
                wanted.cuts(waits));
    }
}
