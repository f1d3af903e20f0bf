package dev.muster.internal.web.api;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.explain.history.HostRecord;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.cluster.ClusterStatus;
import dev.muster.internal.web.monitor.PaceHistory;
import dev.muster.internal.web.monitor.Report;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The whole answer of each route. */
public final class Bodies {
    private Bodies() {}

    /** What the server says of itself. */
    public record Server(
            String version,
            boolean stacks,
            boolean ready,
            @Nullable String clusterTrouble,
            long startedAtMillis,
            boolean durable,
            List<OtherLease> otherLeases) {}

    /** A lease whose port, and so whose job, is on another member of the cluster. */
    public record OtherLease(
            String name, String member, @Nullable String host, int port) {}

    public record Paces(long atMillis, long stepMillis, List<PaceHistory.Plot> jobs, boolean jobsCut) {}

    record FindingList(List<FindingJson> findings, boolean findingsCut) {
        static FindingList of(List<Finding> findings, Selection wanted) {
            return new FindingList(
                    wanted.outer().first(findings, one -> FindingJson.of(one, wanted)),
                    wanted.outer().cuts(findings));
        }
    }

    public record AllStores(
            @JsonUnwrapped Server server,
            long atMillis,
            @JsonUnwrapped FindingList found,
            List<StoreJson> stores,
            boolean storesCut) {
        public static AllStores of(Server server, Report report, Selection wanted) {
            return new AllStores(
                    server,
                    report.atMillis(),
                    FindingList.of(report.findings(), wanted),
                    wanted.outer().first(report.stores(), store -> StoreJson.of(store, report, wanted)),
                    wanted.outer().cuts(report.stores()));
        }
    }

    public record OneStore(
            @JsonUnwrapped StoreJson store,
            @JsonUnwrapped FindingList found,
            @Nullable String clusterTrouble) {
        public static OneStore of(
                Report.Store store, Report report, @Nullable String clusterTrouble, Selection wanted) {
            return new OneStore(
                    StoreJson.of(store, report, wanted),
                    FindingList.of(report.findingsIn(store.name()), wanted),
                    clusterTrouble);
        }
    }

    public record Findings(long atMillis, @JsonUnwrapped FindingList found) {
        public static Findings of(long atMillis, List<Finding> findings, Selection wanted) {
            return new Findings(atMillis, FindingList.of(findings, wanted));
        }
    }

    /** It has a cause only if these are the stacks that were kept from a failure. */
    public record Stacks(
            String name, long atMillis, @Nullable RootCause rootCause, List<StackJson> stacks, boolean stacksCut) {
        public static Stacks of(String name, long atMillis, List<FoldedStack> stacks, Selection wanted) {
            return new Stacks(
                    name,
                    atMillis,
                    null,
                    wanted.outer().first(stacks, one -> StackJson.of(one, wanted)),
                    wanted.outer().cuts(stacks));
        }

        public static Stacks of(PastRun run, Selection wanted) {
            return new Stacks(
                    run.job(),
                    run.firstFailure() == null
                            ? run.endedAtMillis()
                            : run.firstFailure().atMillis(),
                    run.rootCause(),
                    run.stacks().stream()
                            .map(one -> StackJson.of(one, run.number(), wanted))
                            .toList(),
                    false);
        }
    }

    public record PastRuns(long atMillis, List<PastRun> runs, boolean runsCut) {}

    public record Hosts(long atMillis, List<HostRecord> hosts, boolean hostsCut) {}

    public record Lease(String name, String host, int port) {}

    public record Released(String name, boolean released) {}

    public record Reset(String name, boolean reset) {}

    public record Cluster(long atMillis, @JsonUnwrapped ClusterStatus status) {}

    public record Replaced(long atMillis, String removed, String invited) {}

    /** It has a leader only where a follower points to one. */
    public record ApiError(
            String error,
            String message,

            @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            String leader) {}
}
