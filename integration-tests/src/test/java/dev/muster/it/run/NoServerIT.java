package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Jobs on two hosts, each under a {@code muster run} with no server and no job name. */
class NoServerIT {
    private enum Launch {
        PLAIN,
        STATIC,
        C10D
    }

    /** How each host spells the first one's address, and who starts first. */
    private record Case(Launch launch, String onFirst, String onSecond, boolean secondIsEarly) {}

    private static final String FIRST_IP = "10.77.0.1";
    private static final List<Case> CASES = List.of(
            new Case(Launch.PLAIN, "localhost", FIRST_IP, true),
            new Case(Launch.STATIC, "node0", FIRST_IP, true),
            new Case(Launch.C10D, "localhost", FIRST_IP, true),
            new Case(Launch.PLAIN, "node0", "node0", false),
            new Case(Launch.PLAIN, "localhost", "node0", false),
            new Case(Launch.STATIC, "localhost", "node0", false),
            new Case(Launch.C10D, "node0", "node0", false));

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    /** Without restarts, which PyTorch's own store does not always survive. */
    @TorchTest(usually = {"1.9", "2.14"})
    void everyLaunchFormsWithoutMuster(Torch torch) {
        List<Child> all = cases(torch).stream()
                .flatMap(one -> start(one, HOSTS.bare(0, torch), HOSTS.bare(1, torch), 0).stream())
                .toList();

        Child.awaitSuccess(all);
    }

    @TorchTest(usually = {"1.9", "2.4", "2.14"})
    void everyLaunchFormsAndRestartsAndBothNodesReportTheSameRuns(Torch torch) {
        List<Machine> nodes = ownNodes(torch);
        List<String> outcomes = new ArrayList<>();

        for (Case one : cases(torch)) {
            int crashes = one.launch == Launch.PLAIN ? 0 : 1;
            Child.awaitSuccess(start(one, nodes.get(0), nodes.get(1), crashes));
            outcomes.addAll(crashes == 0 ? List.of("completed 2") : List.of("failed 2", "completed 2"));
        }

        Report second = nodes.get(1).node().end();
        Report first = nodes.get(0).node().end();
        first.assertRecovered(outcomes.toArray(String[]::new));
        second.assertRecovered(outcomes.toArray(String[]::new));
        assertThat(second.job()).isEqualTo(first.job());
        assertThat(second.runs()).isEqualTo(first.runs());
        assertThat(first.runs())
                .filteredOn(run -> run.outcome().equals("failed"))
                .allMatch(run -> run.firstFailure().host().equals("node1"));
    }

    @Test
    void aHangOnOneNodeIsExplainedOnBothAndTheFirstHasEveryStack() {
        List<Machine> nodes = ownNodes(Torch.newest(), "--stall-after=1s");
        List<Console> ranks = ranks(nodes, HOSTS.port(), 2);
        form(ranks, "hang");

        ranks.get(1).run("def load_shard():\n    while not os.path.exists('loaded'): time.sleep(0.01)");
        ranks.get(1).begin("load_shard(); dist.barrier()");
        ranks.get(0).begin("dist.barrier()");

        for (Machine node : nodes) {
            assertThat(node.agent().process().awaitFinding("stuck-collective"))
                    .contains("Rank 0 has waited", "in barrier", "Rank 1 on node1", "is 1 collective behind");
        }
        assertThat(lab.musterCommand("stacks", "--server", nodes.get(0).statusPage())
                        .on(HOSTS.host(0))
                        .output())
                .contains("rank 0, pid", "on node0", "barrier (", "rank 1, pid", "on node1", "load_shard (");

        lab.command("touch", "loaded").output();
        ranks.forEach(Console::value);
        ranks.forEach(Console::finish);
        for (Machine node : List.of(nodes.get(1), nodes.get(0))) {
            Report report = node.node().end();
            assertThat(report.outcomes()).containsExactly("completed 2");
            assertThat(report.finding("stuck-collective").ranks()).containsExactly(1);
        }
    }

    @Test
    void aKilledFirstNodeLeavesNoBlameOnTheSecond() {
        List<Machine> nodes = ownNodes(Torch.matrix().get(0));
        int port = HOSTS.port();
        List<Child> ranks = IntStream.range(0, 2)
                .mapToObj(rank -> nodes.get(rank)
                        .python(lab, "run/endless_worker.py")
                        .env(Map.of("MASTER_ADDR", "node0", "MASTER_PORT", "" + port))
                        .rank(rank, 2)
                        .start())
                .toList();
        ranks.forEach(rank -> rank.awaitLine("training"));

        nodes.get(0).agent().process().close();

        assertThat(ranks.get(1).awaitExit()).as("gloo's own error").isEqualTo(1);
        Report report = nodes.get(1).node().giveUp();
        assertThat(report.runs()).singleElement().satisfies(run -> {
            assertThat(run.outcome()).isNotEqualTo("completed");
            assertThat(run.firstFailure()).matches(failure -> failure == null || failure.rank() == 0);
        });
        assertThat(report.findings()).noneMatch(finding -> finding.ranks().contains(1));
    }

    @Test
    void aRunWhoseFirstNodeVanishedIsNotCalledCompleted() {
        List<Machine> nodes = ownNodes(Torch.matrix().get(0));
        List<Console> ranks = ranks(nodes, HOSTS.port(), 2);
        form(ranks, "lost");

        nodes.get(0).agent().process().close();
        nodes.get(1).agent().process().awaitLine("have lost their store");
        ranks.get(1).fail("dist.barrier()");
        ranks.get(1).finish();

        assertThat(nodes.get(1).node().end().outcomes()).containsExactly("unknown 2");
        assertThat(nodes.get(1).agent().process().output()).contains("1 run of 2 ranks ended with an unknown outcome");
    }

    @Test
    void aRunWhoseFirstNodeFinishedEarlyIsCompleted() {
        List<Machine> nodes = ownNodes(Torch.matrix().get(0));
        List<Console> ranks = ranks(nodes, HOSTS.port(), 2);
        form(ranks, "early");

        ranks.get(0).finish();
        nodes.get(0).node().end().assertHealthy(2);
        nodes.get(1).agent().process().awaitLine("have lost their store");
        ranks.get(1).finish();

        nodes.get(1).node().end().assertHealthy(2);
    }

    @Test
    void aRankOfAnAttemptThatNeverFormedStaysOutOfTheNext() {
        List<Machine> nodes = ownNodes(Torch.matrix().get(0));
        int port = HOSTS.port();
        Console oldHost = nodes.get(0).rank(lab, "node0", port, 0, 3);
        Console leftover = nodes.get(1).rank(lab, "node0", port, 1, 3);
        oldHost.begin("me.init('gloo')");
        leftover.begin("me.init('gloo'); me.agree('old')");
        nodes.get(0).stores(lab).awaitAhead(List.of(leftover));

        oldHost.process().kill();
        List<Console> next = ranks(nodes, port, 3);
        form(next, "new");

        assertThat(leftover.error()).doesNotStartWith("AssertionError");
        next.forEach(Console::finish);
    }

    /** The older releases get one case for each launcher. Static torchrun 1.9 would send the second host to localhost. */
    private static List<Case> cases(Torch torch) {
        return torch.atLeast("2.14") ? CASES : CASES.subList(0, Launch.values().length);
    }

    private List<Machine> ownNodes(Torch torch, Object... flags) {
        return List.of(HOSTS.start(lab, 0, torch, List.of(), flags), HOSTS.start(lab, 1, torch, List.of(), flags));
    }

    private List<Child> start(Case one, Machine first, Machine second, int crashes) {
        int port = HOSTS.port();
        return HOSTS.startBoth(
                command(one.launch, first, 0, one.onFirst, port, crashes),
                command(one.launch, second, 1, one.onSecond, port, crashes),
                one.secondIsEarly);
    }

    private Command command(Launch launch, Machine machine, int node, String address, int port, int crashes) {
        String worker = "runs/crashing_worker.py";
        Command torchrun = machine.torchrun(lab, "--nnodes=2", "--max_restarts", crashes);
        Command command = switch (launch) {
            case PLAIN ->
                machine.python(lab, worker)
                        .env(Map.of("MASTER_ADDR", address, "TORCHELASTIC_RESTART_COUNT", "0"))
                        .env("MASTER_PORT", port)
                        .rank(node, 2);
            case STATIC ->
                torchrun.args("--node_rank", node, "--master_addr", address, "--master_port", port)
                        .args(Machine.script(worker));
            case C10D ->
                torchrun.args("--rdzv_backend=c10d", "--rdzv_id=job")
                        .args("--rdzv_endpoint", address + ":" + port, Machine.script(worker));
        };
        return command.args(crashes).env("JOB", "job" + port).env("SEED", Long.getLong("seed", 1));
    }

    /** Rank 0 is on the first host, and the rest on the second. */
    private List<Console> ranks(List<Machine> nodes, int port, int size) {
        return IntStream.range(0, size)
                .mapToObj(rank -> nodes.get(Math.min(rank, 1)).rank(lab, "node0", port, rank, size))
                .toList();
    }

    private static void form(List<Console> ranks, String token) {
        ranks.forEach(rank -> rank.begin("me.init('gloo'); me.agree('%s')".formatted(token)));
        ranks.forEach(Console::value);
    }
}
