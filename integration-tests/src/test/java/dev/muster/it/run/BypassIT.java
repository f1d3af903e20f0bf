package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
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
        assertThat(agent.lines()).anyMatch(line -> line.contains("no call of init_process_group was seen"));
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
}
