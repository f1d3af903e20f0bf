package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Jobs that span two hosts, each with an agent of its own. */
class TwoNodesIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private Cluster cluster;

    @BeforeEach
    void makeHosts() {
        cluster = new Cluster(lab);
    }

    @Execution(CONCURRENT)
    @Test
    void ranksMeetByTheAddressThatTheyAskFor() {
        Torch torch = Torch.newest();
        List<Node> nodes = List.of(cluster.node(0, torch), cluster.node(1, torch));

        formAndFinish(IntStream.range(0, 4)
                .mapToObj(rank -> nodes.get(rank / 2).rank(lab, "node0", Cluster.PORT, rank, 4))
                .toList());

        List<Report> reports = nodes.stream().map(Node::end).toList();
        reports.forEach(report -> report.assertHealthy(4));
        assertThat(reports.get(0).job()).isEqualTo(reports.get(1).job());
    }

    @Execution(CONCURRENT)
    @Test
    void aLoopbackAddressIsLocalToItsNodeEvenWithinOneJob() {
        Torch torch = Torch.newest();
        List<Node> nodes = List.of(cluster.node(0, torch, "--job=one"), cluster.node(1, torch, "--job=one"));
        List<Console> ranks = new ArrayList<>();

        // The two ranks that come first would make a whole group.
        for (int[] nodeAndRank : new int[][] {{0, 0}, {1, 1}, {1, 0}, {0, 1}}) {
            Console rank = nodes.get(nodeAndRank[0]).rank(lab, "localhost", Cluster.PORT, nodeAndRank[1], 2);
            rank.run("import socket");
            ranks.add(rank);
        }
        Stores.of(cluster.muster()).inTurn(ranks, "me.init('gloo'); me.agree(socket.gethostname())");

        ranks.forEach(Console::finish);
        List<Report> reports = nodes.stream().map(Node::end).toList();
        reports.forEach(report -> report.assertHealthy(2));
        assertThat(reports).extracting(Report::job).containsOnly("one");
    }

    @Execution(CONCURRENT)
    @TorchTest(usually = "2.14")
    void staticTorchrunRestartsOnBoth(Torch torch) {
        List<Agent> agents = IntStream.range(0, 2)
                .mapToObj(node -> start(
                        node,
                        torchrun(torch, "--node_rank", node, "--master_addr=node0", "--max_restarts=1")
                                .args(Project.PYTHON.resolve("runs/crashing_worker.py"), 1)))
                .toList();

        for (Agent agent : agents) {
            Report report = agent.report();
            report.assertRecovered("failed 4", "completed 4");
            assertThat(report.runs().get(0).firstFailure().rank()).isEqualTo(3);
            assertThat(report.runs().get(0).firstFailure().host()).isEqualTo("node1");
        }
    }

    /** On PyTorch's own store the job goes with that node. The agent of 2.3 closes its rendezvous when it restarts. */
    @Execution(CONCURRENT)
    @TorchTest(
            except = "2.3",
            usually = {"2.1", "2.14"},
            differs = true)
    @Slow
    void elasticTorchrunOutlivesItsFirstNode(Torch torch) throws IOException {
        // 1.9 opens no new round if a dead node is the last to leave the old one, so there the survivor must not
        // notice.
        boolean idle = torch.before("1.10");
        String formed = idle ? "in team" : "training: size 4";
        for (int rank = 0; rank < 4; rank++) {
            Files.createFile(lab.directory().resolve("job.go" + rank));
        }
        Command node = torchrun(torch, "--rdzv_backend=c10d", "--rdzv_id=job", "--rdzv_endpoint=node0")
                .args("--rdzv_conf=keep_alive_interval=1", "--max_restarts=5")
                .args(Project.PYTHON.resolve(idle ? "runs/idle_worker.py" : "runs/training_worker.py"));
        Child first = start(0, node).process();
        Agent survivor = start(1, node);
        first.awaitLines(formed, 2);
        survivor.process().awaitLines(formed, 2);

        first.close();
        Agent replacement = start(0, node);

        survivor.process().awaitLines(formed, 4);
        Files.createFile(lab.directory().resolve("job.stop"));
        survivor.report().assertRecovered("failed 4", "completed 4");
        assertThat(survivor.report().runs().get(0).firstFailure().host()).isEqualTo("node0");
        replacement.report().assertRecovered("completed 4");
    }

    private Command torchrun(Torch torch, Object... args) {
        return lab.torchrun(torch, "--nnodes=2", "--nproc_per_node=2", "--monitor_interval=0.1")
                .args("--start_method=fork", "--run_path")
                .args(args)
                .env("JOB", "job")
                .env("SEED", Long.getLong("seed", 1));
    }

    private Agent start(int node, Command command) {
        return Agent.start(lab, command.on(cluster.host(node)), Agent.server(cluster.muster()));
    }

    private static void formAndFinish(List<Console> ranks) {
        ranks.forEach(rank -> rank.begin("me.init('gloo'); me.agree('across')"));
        ranks.forEach(Console::value);
        ranks.forEach(Console::finish);
    }
}
