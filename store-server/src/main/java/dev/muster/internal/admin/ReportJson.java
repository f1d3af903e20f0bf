package dev.muster.internal.admin;

import dev.muster.internal.declared.Incident;
import dev.muster.internal.declared.Roster;
import dev.muster.internal.diagnosis.Finding;
import dev.muster.internal.diagnosis.FoldedStack;
import dev.muster.internal.diagnosis.MemberState;
import dev.muster.internal.diagnosis.Ranks;
import dev.muster.internal.diagnosis.Text;
import dev.muster.internal.diagnosis.WaitGroup;
import dev.muster.internal.monitor.Report;
import dev.muster.internal.positions.GpuUse;
import dev.muster.internal.positions.RankId;
import dev.muster.internal.runs.Ending;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.store.StoreView;
import dev.muster.internal.store.StoreView.Connection;
import dev.muster.internal.store.StoreView.Launch;
import dev.muster.internal.store.StoreView.Run;
import dev.muster.internal.store.StoreView.Wait;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The JSON form of stores and findings. docs/api.md describes every field. */
final class ReportJson {
    static final int DEFAULT_LIMIT = 1000;
    static final int MOST_LIMIT = 1_000_000;

    private static final int MOST_RANGES = 10_000;

    /** How much a caller wants: the length of lists, and only the connections of one rank or pid. */
    record View(int limit, @Nullable Integer rank, @Nullable Integer pid) {
        /** A low limit is meant to drop detail, not whole stores or findings. */
        int outerLimit() {
            return Math.max(limit, DEFAULT_LIMIT);
        }

        List<Connection> select(List<Connection> connections) {
            return rank == null && pid == null
                    ? connections
                    : connections.stream()
                            .filter(one ->
                                    rank == null || rank.equals(one.worker().rank()))
                            .filter(one ->
                                    pid == null || pid.equals(one.worker().pid()))
                            .toList();
        }
    }

    private final Json json;
    private final View view;

    ReportJson(Json json, View view) {
        this.json = json;
        this.view = view;
    }

    void findings(List<Finding> findings) {
        json.list("findings", findings, view.outerLimit(), this::finding);
    }

    void stores(List<Report.Store> stores) {
        json.list("stores", stores, view.outerLimit(), this::store);
    }

    void store(Report.Store store) {
        StoreView seen = store.view();
        json.put("name", store.name())
                .put("port", store.port())
                .put("leased", store.leased())
                .put("declared", seen.declared())
                .put("worldSize", seen.worldSize())
                .put("atMillis", seen.atMillis())
                .put("connections", seen.connections())
                .put("keys", seen.keys())
                .put("bytes", seen.bytes())
                .list("absentNodes", store.absentHosts(), view.limit(), host -> json.put("host", host))
                .list("runs", seen.runs(), view.outerLimit(), run -> liveRun(run, store.gpus()))
                .list("timeline", seen.history(), seen.historyCut(), this::run)
                .list("launchers", seen.launches(), view.limit(), this::launch)
                .put("otherCount", seen.others().size())
                .list("others", view.select(seen.others()), view.limit(), this::connection)
                .list("waits", WaitGroup.of(seen.others()), view.limit(), this::waits);
    }

    void finding(Finding finding) {
        json.put("kind", finding.kind().label())
                .put("store", finding.place().store())
                .put("run", finding.place().run())
                .put("group", finding.place().group())
                .put("message", finding.message())
                .put("advice", finding.advice())
                .put("sinceMillis", finding.sinceMillis())
                .put("ranks", finding.ranks().first(view.limit()))
                .put("ranksCut", finding.ranks().count() > view.limit())
                .put("rankRanges", finding.ranks().fold(MOST_RANGES))
                .put("workerCount", finding.workers().size())
                .list("workers", finding.workers(), view.limit(), this::worker);
    }

    void stacks(List<FoldedStack> stacks) {
        json.list(
                "stacks",
                stacks,
                view.outerLimit(),
                stack -> json.put("run", stack.run())
                        .put("rankCount", stack.workers().size())
                        .put("rankRanges", Ranks.of(stack.workers()).fold(MOST_RANGES))
                        .put("note", stack.note())
                        .put("call", stack.call() == null ? null : Text.printable(stack.call()))
                        .list(
                                "frames",
                                stack.code().stack(),
                                stack.code().cut(),
                                frame -> json.put("file", Text.printable(frame.file()))
                                        .put("line", frame.line())
                                        .put("function", Text.printable(frame.function())))
                        .list("workers", stack.workers(), view.limit(), this::worker));
    }

    private void gpu(GpuUse.Held gpu) {
        json.put("index", gpu.index()).put("uuid", Text.printable(gpu.uuid())).put("ownerRank", gpu.ownerRank());
    }

    private void run(Run run) {
        json.put("number", run.number())
                .put("prefix", Text.key(run.prefix()))
                .put("state", Json.label(run.state()))
                .put("openedAtMillis", run.openedAtMillis())
                .put("formedAtMillis", run.formedAtMillis())
                .object("ending", run.ending(), this::ending)
                .put("goneAtMillis", run.goneAtMillis())
                .put("peakMembers", run.peakMembers())
                .put("fenced", run.fenced());
        Roster roster = run.roster();
        json.put(
                        "rendezvous",
                        roster == null ? null : Text.printable(roster.address().endpoint()))
                .put("worldSize", roster == null ? null : roster.worldSize())
                .put(
                        "outcome",
                        run.ending() == null
                                ? null
                                : roster == null ? "unknown" : roster.outcome().label())
                .object("firstFailure", roster == null ? null : roster.firstFailure(), this::failure);
    }

    private void failure(Incident failure) {
        json.put("rank", failure.worker().rank())
                .put("host", failure.worker().host())
                .put("pid", failure.worker().pid())
                .put("atMillis", failure.atMillis())
                .put("error", Text.printable(failure.error()));
    }

    private void liveRun(Run run, GpuUse gpus) {
        run(run);
        Map<MemberState, List<Worker>> states = MemberState.sort(run);
        json.put("keys", run.keys())
                .put(
                        "memberCount",
                        states.values().stream().mapToInt(List::size).sum())
                .object("states", states, all -> all.forEach(this::state))
                .list("members", view.select(run.members()), view.limit(), member -> {
                    connection(member);
                    Integer rank = member.worker().rank();
                    json.list(
                            "gpus",
                            rank == null ? List.of() : gpus.of(new RankId(run.number(), rank)),
                            false,
                            this::gpu);
                })
                .list("waits", WaitGroup.of(run.members()), view.limit(), this::waits)
                .list("emptySeats", run.emptySeats(), view.limit(), seat -> {
                    worker(seat.worker());
                    json.put("leftAtMillis", seat.atMillis());
                });
    }

    private void state(MemberState state, List<Worker> members) {
        json.object(
                Json.label(state),
                members,
                all -> json.put("count", all.size())
                        .put(
                                "unranked",
                                all.stream().filter(one -> one.rank() == null).count())
                        .put("rankRanges", Ranks.of(all).fold(MOST_RANGES)));
    }

    private void ending(Ending ending) {
        json.put("reason", ending.reason().label())
                .put("description", ending.reason().description())
                .put("atMillis", ending.atMillis())
                .object("cause", ending.cause(), this::worker);
    }

    private void launch(Launch launch) {
        json.put("id", Text.key(launch.id()))
                .put("elastic", launch.elastic())
                .put("assignedAtMillis", launch.assignedAtMillis())
                .put("workersCame", launch.workersCame())
                .put("agentCount", launch.agents().size())
                .list("agents", launch.agents(), view.limit(), this::worker);
    }

    private void connection(Connection connection) {
        worker(connection.worker());
        json.put("role", Json.label(connection.role()))
                .put("standing", Json.label(connection.standing()))
                .put("connectedAtMillis", connection.connectedAtMillis())
                .object("waiting", connection.waiting(), wait -> {
                    subject(wait);
                    json.put("keyCount", wait.keyCount()).put("awaitedRank", wait.awaitedRank());
                });
    }

    private void waits(WaitGroup waits) {
        subject(waits.oldest());
        json.put("distinctKeys", waits.distinctKeys())
                .put("waiterCount", waits.workers().size())
                .put("rankRanges", Ranks.of(waits.workers()).fold(MOST_RANGES))
                .put("awaitedRankRanges", waits.awaitedRanks().fold(MOST_RANGES));
    }

    private void subject(Wait wait) {
        json.put("key", Text.key(wait.key()))
                .put("kind", Json.label(wait.kind()))
                .put("group", wait.group() == null ? null : Text.key(wait.group()))
                .put("held", wait.held())
                .put("sinceMillis", wait.sinceMillis());
    }

    private void worker(Worker worker) {
        json.put("address", worker.address())
                .put("port", worker.port())
                .put("pid", worker.pid())
                .put("rank", worker.rank())
                .put("host", worker.host());
    }
}
