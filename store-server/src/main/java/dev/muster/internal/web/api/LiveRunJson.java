package dev.muster.internal.web.api;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.MemberState;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.diagnosis.WaitGroup;
import dev.muster.internal.explain.positions.GpuUse;
import dev.muster.internal.explain.positions.Progress;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.web.monitor.Report;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A run that has members. */
record LiveRunJson(
        @JsonUnwrapped RunJson run,
        String condition,
        @Nullable Progress progress,
        long keys,
        long memberCount,
        Map<String, RankGroup> states,
        Map<String, RankGroup> conditions,
        List<Member> members,
        boolean membersCut,
        List<WaitJson.Folded> waits,
        boolean waitsCut,
        List<EmptySeat> emptySeats,
        boolean emptySeatsCut) {

    record RankGroup(long count, long unranked, String rankRanges) {
        static RankGroup of(List<Worker> members) {
            long unranked = members.stream().filter(one -> one.rank() == null).count();
            return new RankGroup(members.size(), unranked, Json.ranges(Ranks.of(members)));
        }
    }

    record Member(@JsonUnwrapped ConnectionJson connection, List<Gpu> gpus, boolean gpusCut) {}

    record Gpu(int index, String uuid, @Nullable Integer ownerRank) {
        static Gpu of(GpuUse.Held gpu) {
            return new Gpu(gpu.index(), Text.printable(gpu.uuid()), gpu.ownerRank());
        }
    }

    record EmptySeat(@JsonUnwrapped WorkerJson worker, long leftAtMillis) {}

    static LiveRunJson of(StoreView.Run run, RunConditions conditions, Report.Store store, Selection wanted) {
        Map<String, RankGroup> states = new LinkedHashMap<>();
        MemberState.sort(run).forEach((state, members) -> states.put(Json.label(state), RankGroup.of(members)));
        List<StoreView.Connection> members = wanted.pick(run.members());
        List<WaitGroup> waits = WaitGroup.of(run.members());
        return new LiveRunJson(
                RunJson.of(run, store.insight()),
                conditions.ofRun(),
                store.insight().progress().get(run.number()),
                run.keys(),
                states.values().stream().mapToLong(RankGroup::count).sum(),
                states,
                conditions.groups(),
                wanted.first(
                        members,
                        one -> new Member(
                                ConnectionJson.of(one, conditions.of(one)),
                                gpusOf(one.worker(), run, store.gpus()),
                                false)),
                wanted.cuts(members),
                wanted.first(waits, WaitJson.Folded::of),
                wanted.cuts(waits),
                wanted.first(run.emptySeats(), seat -> new EmptySeat(WorkerJson.of(seat.worker()), seat.atMillis())),
                wanted.cuts(run.emptySeats()));
    }

    private static List<Gpu> gpusOf(Worker worker, StoreView.Run run, GpuUse gpus) {
        Integer rank = worker.rank();
        return rank == null
                ? List.of()
                : gpus.of(new RankId(run.number(), rank)).stream().map(Gpu::of).toList();
    }
}
