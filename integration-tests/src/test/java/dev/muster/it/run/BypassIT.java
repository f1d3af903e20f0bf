package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Commands that Muster does not serve run as they would without it, and it does not pretend otherwise. */
class BypassIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void aCommandInWhichNoRankCameSaysSo() {
        Agent agent = Agent.start(lab, lab.command(Torch.newest().python(), "-c", "pass"));

        agent.report().assertHealthy();
        assertThat(agent.lines()).anyMatch(line -> line.matches("(?i).*no rank.*"));
    }

    @Test
    void withTheHookOffRankZeroHostsPyTorchsOwnStore() {
        Torch torch = Torch.newest();
        int port = Ports.free();
        Node node = new Node(lab, torch, Host.LOCAL, "--hook=off");

        Ranks job = node.ranks(lab, port, 2).form("gloo", "unhooked");

        job.run("put(root_of(me.store), 'host', 'rank 0')", 0);
        assertThat(lab.console(torch).run("connect(%d).get('host')".formatted(port)))
                .isEqualTo("b'rank 0'");
        assertThat(job.run("[name for name in sys.modules if 'muster' in name]"))
                .containsOnly("[]");
        job.finish();
        node.end().assertHealthy();
    }

    /** As when each rank is started with a {@code muster run} of its own. */
    @Test
    void aCommandThatIsOneRankOfManyIsLeftOnPyTorchsStore() {
        int port = Ports.free();
        List<Agent> ranks = IntStream.range(0, 2)
                .mapToObj(rank -> Agent.start(
                        lab,
                        lab.python(Torch.newest(), "recipes/train.py")
                                .rank(rank, 2)
                                .env("MASTER_ADDR", "127.0.0.1")
                                .env("MASTER_PORT", port)))
                .toList();

        for (Agent rank : ranks) {
            rank.report().assertHealthy();
            assertThat(rank.process().output()).contains("of 2 trained");
            assertThat(rank.lines())
                    .filteredOn(line -> line.contains(":" + port))
                    .hasSize(1);
        }
    }

    /** As when two terminals play two nodes. */
    @Test
    void aCommandThatSpawnsHalfAWorldIsLeftOnPyTorchsStore() {
        int port = Ports.free();
        List<Agent> halves = IntStream.range(0, 2)
                .mapToObj(half -> Agent.start(lab, lab.python(Torch.newest(), "run/half_a_world.py", half, port)))
                .toList();

        for (Agent half : halves) {
            half.report().assertHealthy();
            assertThat(half.process().output()).contains("stays on PyTorch's own store", "the sum is 4");
        }
    }

    @Test
    void aCommandThatDoesNotWaitForItsRanksIsToldTo() {
        Agent agent = Agent.start(lab, lab.command("sh", "-c", "sleep 600 &"));

        agent.report().assertHealthy();
        assertThat(agent.lines()).anyMatch(line -> line.contains("no rank") && line.contains("`wait` for them"));
    }
}
