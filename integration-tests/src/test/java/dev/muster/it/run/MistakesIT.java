package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A launch that cannot form its group is explained, on every node. SlurmIT has the mistake that needs srun. */
class MistakesIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final Torch torch = Torch.newest();
    private Cluster cluster;
    private List<Node> nodes;

    @Execution(CONCURRENT)
    @Test
    void aMissingRank() {
        startNodes();
        Console first = waitingRank(0, 0, 3);
        Console impatient = nodes.get(1).rank(lab, "node0", Cluster.PORT, 1, 3);
        // As torchrun would say: ranks 1 and 2 share this node.
        impatient.run("os.environ.update(LOCAL_RANK='0', LOCAL_WORLD_SIZE='2', TORCHELASTIC_RUN_ID='job')");

        assertThat(impatient.fail("init(seconds=1)")).contains("\nMuster: Rank 2 of 3");

        assertThat(first.isBusy()).isTrue();
        for (Report report : reports()) {
            assertThat(report.outcomes()).containsExactly("unformed 3");
            assertThat(report.kinds()).containsOnly("missing-rank");
            assertThat(report.finding("missing-rank").ranks()).containsExactly(2);
            assertThat(report.finding("missing-rank").message()).contains("Rank 2 belongs on node1", "node0");
        }
    }

    @Execution(CONCURRENT)
    @Test
    void aDuplicateRankUnderNccl() {
        startNodes();
        Console first = waitingRank(0, 0, 2);
        Console second = waitingRank(1, 0, 2);

        nodes.forEach(node -> node.agent().process().awaitLine("claimed rank 0"));

        for (Report report : reports()) {
            assertThat(report.outcomes()).containsExactly("unformed 2");
            assertThat(report.finding("duplicate-rank").ranks()).containsExactly(0);
            assertThat(report.finding("duplicate-rank").message())
                    .contains(
                            "pid " + first.process().pid() + " on node0",
                            "pid " + second.process().pid() + " on node1");
        }
    }

    @Execution(CONCURRENT)
    @Test
    void sizesThatDisagree() {
        startNodes();
        waitingRank(0, 0, 2);
        waitingRank(1, 1, 3);

        nodes.forEach(node -> node.agent().process().awaitLine("disagree on the world size"));

        List<Report> reports = reports();
        assertThat(reports).flatMap(Report::outcomes).containsExactly("unformed 2", "unformed 3");
        for (Report report : reports) {
            assertThat(report.finding("launch-mismatch").message())
                    .containsPattern("rank 0 \\(node0.* says 2; rank 1 \\(node1.* says 3");
        }
    }

    @Execution(CONCURRENT)
    @Test
    void aRankThatContradictsTorchruns() {
        startNodes();
        for (int node = 0; node < 2; node++) {
            nodes.get(node)
                    .own(lab.torchrun(torch, "--nnodes=2", "--node_rank", node, "--master_addr=node0"))
                    .args("--start_method=fork", "--run_path")
                    .args(Project.PYTHON.resolve("run/ranked_by.py"), "LOCAL_RANK", "WORLD_SIZE")
                    .start();
        }

        nodes.forEach(node -> node.agent().process().awaitLine("started it as rank"));

        for (Report report : reports()) {
            assertThat(report.outcomes()).containsExactly("unformed 2");
            assertThat(report.finding("launch-mismatch").message())
                    .contains("on node1", "as rank 0 of 2, but torchrun started it as rank 1 of 2");
        }
    }

    @Execution(CONCURRENT)
    @Test
    void aRankThatIsMerelyLateIsReportedAfterStallAfterAndThenLetIn() {
        Node node = new Node(lab, torch, Host.LOCAL, "--stall-after=1s");
        Ranks job = node.ranks(lab, Ports.free(), 2);
        job.begin("me.init('nccl'); me.agree('late')", 0);

        assertThat(node.agent().process().awaitLine("Rank 1 of 2 has not joined"))
                .startsWith("muster: ");

        job.begin("me.init('nccl'); me.agree('late')", 1);
        job.values();
        job.finish();
        Report report = node.end();
        assertThat(report.outcomes()).containsExactly("completed 2");
        assertThat(report.kinds()).containsExactly("missing-rank");
    }

    private void startNodes() {
        cluster = new Cluster(lab);
        nodes = List.of(cluster.node(0, torch), cluster.node(1, torch));
    }

    private Console waitingRank(int node, int rank, int worldSize) {
        Console console = nodes.get(node).rank(lab, "node0", Cluster.PORT, rank, worldSize);
        console.begin("me.init('nccl')");
        Stores.of(cluster.muster()).awaitAhead(List.of(console));
        return console;
    }

    private List<Report> reports() {
        return nodes.stream().map(Node::giveUp).toList();
    }
}
