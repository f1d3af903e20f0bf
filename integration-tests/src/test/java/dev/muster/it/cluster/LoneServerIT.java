package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.run.Agent;
import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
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
    @TorchTest
    void everyReleaseFormsAGroupAndUsesItsKeys(Torch torch) {
        Node node = new Node(lab, torch, Host.LOCAL, members.serverFlag());
        Ranks job = node.ranks(lab, Ports.free(), 2).form("gloo", "first");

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
        node.ranks(lab, Ports.free(), 2).form("gloo", "killed");

        long killedAt = System.nanoTime();
        node.agent().process().kill();

        new Api(members.get(0), "killed").awaitOutcomes("failed");
        // The 10 s may count from its last sign of life.
        assertThat(Duration.ofNanos(System.nanoTime() - killedAt))
                .isBetween(Duration.ofSeconds(7), Duration.ofSeconds(20));
    }

    @Execution(CONCURRENT)
    @Test
    void elasticTorchrunOutlastsItsReadTimeoutButAStoppedCommandDoesNotWait() throws IOException {
        Member server = Members.onLoopback(lab, 1).start().get(0);
        String flag = "--server=" + server.adminAddress();
        Node elastic = new Node(lab, Torch.newest(), Host.LOCAL, flag, "--job=elastic");
        Child torchrun = elastic.own(
                        lab.torchrun(Torch.newest(), "--nnodes=1", "--max_restarts=0", "--rdzv_backend=c10d"))
                .args("--rdzv_endpoint=127.0.0.1:" + Ports.free(), "--rdzv_conf=read_timeout=8", "--start_method=fork")
                .args("--run_path", Project.PYTHON.resolve("cluster/counting_job.py"), "elastic")
                .start();
        Agent stopped = Agent.start(
                lab,
                lab.python(Torch.newest(), "cluster/counting_job.py", "stopped")
                        .env("MASTER_ADDR", "127.0.0.1")
                        .env("MASTER_PORT", Ports.free())
                        .rank(0, 1),
                flag,
                "--job=stopped");
        for (String job : List.of("elastic", "stopped")) {
            eventually(job + " counts").until(() -> Files.exists(lab.directory().resolve(job + "-0.progress")));
        }

        server.kill();
        stopped.process().awaitLine("requests wait");
        stopped.process().signal("TERM");
        stopped.process().awaitExit();
        assertThat(stopped.process().output()).contains("gave up, as it was told to stop");

        server.start();
        torchrun.awaitLine("timed out after 8000ms");
        Files.createFile(lab.directory().resolve("stop"));
        assertThat(torchrun.awaitSuccess()).contains("elastic counted");
        assertThat(lab.musterCommand(
                                "status", "stopped", "--server=127.0.0.1:" + Ports.free() + "," + server.adminAddress())
                        .run()
                        .stdout())
                .contains("Out of touch");
    }
}
