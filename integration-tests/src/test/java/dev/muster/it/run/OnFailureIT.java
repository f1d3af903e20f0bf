package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A rank on node1 is killed. Its peer on node0 is idle, so it would never notice. */
class OnFailureIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final List<Agent> agents = new ArrayList<>();
    private final List<Console> ranks = new ArrayList<>();
    private final List<Long> pids = new ArrayList<>();

    @Execution(CONCURRENT)
    @Test
    void stopEndsTheOtherNodesRanks() {
        formAndKillRankOne("--on-failure=stop");

        Report report = agents.get(0).report();

        assertBlamesRankOne(report);
        assertThat(report.exitStatus()).isNotZero();
        assertThat(Shells.isRunning(pids.get(0))).isFalse();
    }

    @Execution(CONCURRENT)
    @Test
    void byDefaultTheyAreToldOfAndLeftAlone() {
        formAndKillRankOne();
        agents.get(0).process().awaitLine("was the first to fail");

        assertThat(ranks.get(0).run("dist.distributed_c10d._get_default_store().add('still served', 1)"))
                .isEqualTo("1");
        ranks.get(0).finish();

        assertBlamesRankOne(agents.get(0).report());
        assertThat(agents.get(0).report().exitStatus()).isZero();
    }

    private void formAndKillRankOne(String... flags) {
        Cluster cluster = new Cluster(lab);
        for (int node = 0; node < 2; node++) {
            Command rank = lab.consoleCommand(Torch.newest())
                    .on(cluster.host(node))
                    .rank(node, 2)
                    .env("MASTER_ADDR", "node0")
                    .env("MASTER_PORT", Cluster.PORT)
                    .env("MUSTER_SERVER", "node0:" + cluster.muster().adminPort());
            agents.add(Agent.start(lab, rank, (Object[]) flags));
            ranks.add(new Console(agents.get(node).process()));
        }
        ranks.forEach(rank -> rank.begin("dist.init_process_group('gloo') or dist.barrier() or os.getpid()"));
        ranks.forEach(rank -> pids.add(Long.parseLong(rank.value())));

        Child.signal("KILL", pids.get(1));

        assertBlamesRankOne(agents.get(1).report());
        assertThat(agents.get(1).report().exitStatus()).isEqualTo(137);
    }

    private void assertBlamesRankOne(Report report) {
        assertThat(report.outcomes()).containsExactly("failed 2");
        Report.Failure failure = report.runs().get(0).firstFailure();
        assertThat(List.of(failure.rank(), failure.host(), failure.pid())).containsExactly(1, "node1", pids.get(1));
        assertThat(report.finding("lost-worker").ranks()).containsExactly(1);
    }
}
