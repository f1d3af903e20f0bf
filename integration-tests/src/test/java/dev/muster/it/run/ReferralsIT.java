package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The holder of a port keeps the keys on a server that listens on its loopback alone. */
class ReferralsIT {
    private static final int ROUNDS = 10;

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    private String server;
    private Machine holder;

    @BeforeEach
    void startHolder() {
        MusterProcess muster = lab.muster("--bind=127.0.0.1").on(HOSTS.host(0)).start();
        server = "--server=127.0.0.1:" + muster.adminPort();
        holder = HOSTS.start(lab, 0, Torch.newest(), List.of(), server);
    }

    @Test
    void aCommandOnTheSameNodeFollowsItThere() {
        Machine neighbour = HOSTS.start(lab, 0, Torch.newest(), List.of(), server);

        initTwiceWithRankOneAhead(neighbour);

        Report second = neighbour.node().end();
        second.assertHealthy(2, 2);
        assertThat(second.runs()).isEqualTo(holder.node().end().runs());
    }

    @Test
    void anotherNodeIsServedOnThePortItself() {
        Machine other = HOSTS.start(lab, 1, Torch.newest(), List.of());

        initTwiceWithRankOneAhead(other);

        assertThat(other.node().end().findings()).isEmpty();
        holder.node().end().assertHealthy(2, 2);
    }

    @Test
    void aPlainClientThatComesAsThePortOpensIsServed() {
        Console host = holder.console(lab);
        Console client = HOSTS.bare(0, Torch.newest()).console(lab);
        for (int round = 0; round < ROUNDS; round++) {
            int port = HOSTS.port();
            String meet = "side, _, _ = next(dist.rendezvous('tcp://node0:%d', %%d, 2))".formatted(port);

            client.begin("ports.await_open(%d, pause=0); ".formatted(port) + meet.formatted(1));
            host.run(meet.formatted(0) + "; side.set('round', '%d')".formatted(round));

            client.value();
            assertThat(client.run("int(side.get('round'))")).isEqualTo(Integer.toString(round));
        }
    }

    private void initTwiceWithRankOneAhead(Machine second) {
        int port = HOSTS.port();
        List<Console> ranks = List.of(holder.rank(lab, "node0", port, 0, 2), second.rank(lab, "node0", port, 1, 2));
        ranks.get(0).begin("me.init('gloo'); me.agree('first')");
        ranks.get(1).run("ports.await_open(%d, 'node0'); me.init('gloo'); me.agree('first')".formatted(port));
        ranks.get(0).value();
        ranks.forEach(rank -> rank.run("me.destroy()"));

        ranks.get(1).begin("me.init('gloo'); me.agree('second')");
        ranks.get(0).run("me.init('gloo'); me.agree('second')");
        ranks.get(1).value();
        ranks.forEach(Console::finish);
    }
}
