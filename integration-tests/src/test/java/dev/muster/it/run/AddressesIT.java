package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Ranks of one command that spell an address differently, or that share one by accident. */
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

        ranks.forEach(rank -> rank.run("dist.destroy_process_group()"));
        assertThat(node.end().outcomes()).containsExactly("completed 2");
    }

    /** As when each trial of a sweep searches for a free port. */
    @Test
    void twoThatWaitAsOneRankDrawAWarningAtOnce() {
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, "--stall-after=1h");
        List<Console> ranks = List.of(node.rank(lab, "localhost", port, 0, 2), node.rank(lab, "localhost", port, 0, 2));

        ranks.forEach(rank -> rank.begin(INIT));

        assertThat(node.agent().process().awaitLine("may mix")).contains("localhost:" + port);
    }
}
