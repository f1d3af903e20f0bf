package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Ranks that spell an address differently, or that are started apart. */
class AddressesIT {
    private static final String INIT = "dist.init_process_group('gloo')";

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    @Test
    void rankZeroOnLoopbackMeetsAPeerThatNamesTheNodesAddress() {
        Host host = lab.network().storeHost();
        Node node = new Node(lab, Torch.newest(), host, "--stall-after=1s");
        List<Console> ranks =
                List.of(node.rank(lab, "localhost", port, 0, 2), node.rank(lab, host.address(), port, 1, 2));

        ranks.get(0).begin(INIT);
        node.agent().process().awaitLine("missing-rank");
        ranks.get(1).run(INIT);
        ranks.get(0).value();

        ranks.forEach(Console::finish);
        assertThat(node.end().outcomes()).containsExactly("completed 2");
    }

    /** As when two terminals play two nodes. */
    @Test
    void twoCommandsThatEachSpawnHalfAWorldMeet() {
        List<Agent> halves = IntStream.range(0, 2)
                .mapToObj(half -> Agent.start(lab, lab.python(Torch.newest(), "run/half_a_world.py", half, port)))
                .toList();
        for (Agent half : halves) {
            half.report().assertHealthy(4);
            assertThat(half.process().output()).contains("the sum is 4");
        }
    }
}
