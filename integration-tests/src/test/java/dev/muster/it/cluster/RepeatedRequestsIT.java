package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.run.Node;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A request whose reply was lost is sent again, and must count once. The check of histories sees it if it does not. */
class RepeatedRequestsIT {
    private static final String ADDS = "muster_requests_total{operation=\"add\"}";

    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @Test
    void theCheckPassesWithDeduplication() throws IOException {
        History history = loseAReply();

        assertThat(Linearizability.violations(history)).isEmpty();
        assertThat(history.calls()).extracting(Call::answer).containsExactlyInAnyOrder("1", "2", "2");
    }

    @Execution(CONCURRENT)
    @Test
    void theCheckFailsWithoutIt() throws IOException {
        History history = loseAReply("-Dmuster.unsafe.applyRepeats=true");

        assertThat(Linearizability.violations(history))
                .as("the violations in %s", history)
                .isNotEmpty();
    }

    private History loseAReply(String... jvmOptions) throws IOException {
        MusterProcess muster = Members.onLoopback(lab, 1)
                .get(0)
                .jvm(jvmOptions)
                .start()
                .awaitReady()
                .muster();
        try (Relay relay = new Relay(muster.adminPort())) {
            Node node = new Node(lab, Torch.newest(), Host.LOCAL, "--server=" + relay.address());
            Console python = node.ranksOnServer(lab, Ports.free(), 2)
                    .form("gloo", "pair")
                    .rank(0);
            python.run("sys.path.insert(0, r'%s'); from recorder import Recorder"
                    .formatted(Project.PYTHON.resolve("cluster")));
            python.run("writer = Recorder('writer', me.store); reader = Recorder('reader', me.store.clone())");
            python.run("writer.call('add', 'count', 1)");
            double adds = muster.metric(ADDS);

            relay.loseReplies();
            python.begin("writer.call('add', 'count', 1)");
            eventually("the server has the add").until(() -> muster.metric(ADDS) > adds);
            relay.hangUp();

            python.value();
            // The writer may now have a surplus reply, so another connection does the reading.
            python.run("reader.call('get', 'count')");
        }
        return History.read(lab.directory());
    }
}
