package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A write is visible to every rank once its call has returned. */
class VisibleWritesIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(usually = "2.14")
    void aRankUnderAnotherAgentNeverReadsTheOldValue(Torch torch) {
        String server = Agent.server(lab.muster().start());
        List<Node> nodes = Stream.generate(() -> new Node(lab, torch, Host.LOCAL, server, "--job=writes"))
                .limit(2)
                .toList();
        int port = Ports.free();

        List<Child> ranks = IntStream.range(0, 2)
                .mapToObj(rank -> nodes.get(rank)
                        .own(lab.python(torch, "run/overwrites.py"))
                        .env("MASTER_ADDR", "127.0.0.1")
                        .env("MASTER_PORT", port)
                        .rank(rank, 2)
                        .start())
                .toList();

        Child.awaitSuccess(ranks);
        assertThat(ranks.get(1).lines()).contains("0 stale reads");
        nodes.forEach(node -> node.end().assertHealthy(2));
    }
}
