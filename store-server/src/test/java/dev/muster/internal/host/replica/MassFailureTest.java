package dev.muster.internal.host.replica;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The work is counted in allocated bytes, which every command and every copied list adds to, and a busy machine does not. */
class MassFailureTest {
    private static final int RANKS_PER_NODE = 2;

    @ParameterizedTest(name = "in groups of {0} nodes")
    @ValueSource(ints = {2000, 2})
    void halfOfTheNodesDyingCostsLinearWork(int groupNodes) {
        long ofFew = workOfHalfDying(500, Math.min(500, groupNodes));
        long ofMany = workOfHalfDying(2000, groupNodes);

        // It would be 16 times as much, were it quadratic.
        assertThat(ofMany).isLessThan(6 * ofFew);
    }

    private static long workOfHalfDying(int nodes, int groupNodes) {
        SimulatedCluster cluster = new SimulatedCluster(new SharedSettings(
                SharedSettings.forJobs(0, 1 << 20, 1000, nodes),
                new RequestDecoder.Limits(1000, 1 << 20, 1000),
                1 << 20,
                1,
                1L << 32,
                1L << 32,
                false));
        List<SimulatedAgent> agents = IntStream.range(0, nodes)
                .mapToObj(node -> new SimulatedAgent(cluster, "job", node + 1))
                .toList();
        for (int node = 0; node < nodes; node++) {
            for (int local = 0; local < RANKS_PER_NODE; local++) {
                SimulatedAgent agent = agents.get(node);
                int stream = agent.join(
                        "node:" + node / groupNodes,
                        node % groupNodes * RANKS_PER_NODE + local,
                        groupNodes * RANKS_PER_NODE);
                agent.request(stream, new Request.Add("/default_pg/store_based_barrier_key:0", 1));
            }
        }
        settle(cluster, agents);

        long before = allocatedBytes();
        List<SimulatedAgent> survivors = new ArrayList<>();
        for (int node = 0; node < nodes; node += 2) {
            survivors.add(agents.get(node));
            agents.get(node + 1).connection().endAtServer();
            cluster.sequencer.lifelineClosed(node + 2, true);
        }
        for (SimulatedAgent survivor : survivors) {
            for (int declaration = 1; declaration <= RANKS_PER_NODE; declaration++) {
                survivor.send(new Frame.Say(
                        new Statement.Leave(declaration, Exit.CRASHED, "RuntimeError: Connection reset by peer")));
            }
        }
        settle(cluster, survivors);
        cluster.pass(Link.RETURN_MILLIS);
        settle(cluster, survivors);
        long work = allocatedBytes() - before;

        assertThat(cluster.leader().job("job").links()).hasSize(nodes / 2);
        assertThat(cluster.telemetry.outcomes().takeEnded().runs())
                .hasSize(nodes / groupNodes)
                .as("each is put down to a dead node")
                .allMatch(run -> run.roster().firstFailure().worker().rank() / RANKS_PER_NODE % 2 == 1);
        return work;
    }

    private static void settle(SimulatedCluster cluster, List<SimulatedAgent> agents) {
        for (boolean moved = true; moved; ) {
            moved = false;
            for (SimulatedAgent agent : agents) {
                while (agent.exchange()) {
                    moved = true;
                }
            }
            while (cluster.runTask() || cluster.commit()) {
                moved = true;
            }
        }
    }

    private static long allocatedBytes() {
        return ((ThreadMXBean) ManagementFactory.getThreadMXBean()).getCurrentThreadAllocatedBytes();
    }
}
