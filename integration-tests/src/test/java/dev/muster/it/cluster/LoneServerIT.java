package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.time.Duration;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.extension.TestExecutionExceptionHandler;
import org.junit.jupiter.api.parallel.Execution;

/** Jobs on one server with a data folder, which stays up. */
class LoneServerIT {
    private static final Lab shared = new Lab();

    /** Not the lab itself, which would close after each test. */
    @RegisterExtension
    static final TestExecutionExceptionHandler sharedLogs =
            (context, failure) -> shared.handleTestExecutionException(context, failure);

    private static Members members;

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeAll
    static void startServer() {
        members = Members.onLoopback(shared, 1).start();
    }

    @AfterAll
    static void stopServer() {
        shared.close();
    }

    @Execution(CONCURRENT)
    @TorchTest(differs = true)
    void everyReleaseFormsAGroupAndUsesItsKeys(Torch torch) {
        Node node = new Node(lab, torch, Host.LOCAL, members.serverFlag());
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "first");

        assertThat(job.run("me.store.add('count', 1)")).containsExactlyInAnyOrder("1", "2");
        assertThat(job.rank(0).run("me.store.delete_key('count')")).isEqualTo("True");
        assertThat(job.rank(1).run("me.store.delete_key('count'), me.store.add('count', 5)"))
                .isEqualTo("(False, 5)");

        job.run("me.destroy()");
        job.form("gloo", "second").finish();
        node.end().assertHealthy(2, 2);
    }

    @Execution(CONCURRENT)
    @Test
    void aKilledAgentFailsItsRunOnceItHasHadTimeToReturn() {
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, members.serverFlag(), "--job=killed");
        node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "killed");

        long killedAt = System.nanoTime();
        node.agent().process().kill();

        new Api(members.get(0), "killed").awaitOutcomes("failed");
        // The 10 s may count from its last sign of life.
        assertThat(Duration.ofNanos(System.nanoTime() - killedAt))
                .isBetween(Duration.ofSeconds(7), Duration.ofSeconds(20));
    }
}
