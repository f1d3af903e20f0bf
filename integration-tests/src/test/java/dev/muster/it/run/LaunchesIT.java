package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.net.ServerSocket;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The ways to start a job on one node, on every release and with no flags. */
class LaunchesIT {
    @RegisterExtension
    static final SharedNodes nodes = new SharedNodes();

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();
    private ServerSocket squatter;

    /** One launcher call that starts every rank can do without it. */
    private void takeThePort() {
        squatter = assertDoesNotThrow(() -> new ServerSocket(port));
    }

    @AfterEach
    void freeThePort() throws IOException {
        if (squatter != null) {
            squatter.close();
        }
    }

    @TorchTest(since = "1.8")
    void mpSpawnWithAHardCodedAddress(Torch torch) {
        takeThePort();
        nodes.of(torch)
                .own(lab.python(torch, "run/tutorial.py", port, "spawn", 7))
                .start()
                .awaitSuccess();

        nodes.expectHealthy(2);
    }

    @TorchTest(since = "1.8")
    void aTcpUrl(Torch torch) {
        Ranks job = nodes.of(torch).ranks(lab, port, 3);

        job.run("""
                number = rank()
                for name in ('MASTER_ADDR', 'MASTER_PORT', 'RANK', 'WORLD_SIZE'):
                    del os.environ[name]
                dist.init_process_group('gloo', 'tcp://127.0.0.1:%d', rank=number, world_size=3)
                total = torch.tensor(number + 1)
                dist.all_reduce(total)""".formatted(port));

        assertThat(job.run("total.item()")).containsOnly("6");
        job.finish();
        nodes.expectHealthy(3);
    }

    @TorchTest(
            since = "1.8",
            with = {"plain", "old-group-kept"})
    void aLoopOfInits(Torch torch, String style) {
        int cycles = 5;
        Command rank = nodes.of(torch)
                .own(lab.python(torch, "runs/job.py", "gloo", "--cycles", cycles, "--style", style))
                .env("MASTER_ADDR", "localhost")
                .env("MASTER_PORT", port);

        Child.awaitSuccess(named(rank, "loop").startRanks(3));

        nodes.expectHealthy(IntStream.generate(() -> 3).limit(cycles).toArray());
    }

    @TorchTest(since = "1.8")
    void aLibrarysPrivateStoreIsLeftAlone(Torch torch) {
        int own = Ports.free();
        Ranks job = nodes.of(torch).ranks(lab, port, 2).form("gloo", "before");

        job.run("private = dist.TCPStore('127.0.0.1', %d, 2, rank() == 0, TIMEOUT)".formatted(own));
        job.run("private.set(f'from {rank()}', 'hello'); assert private.get(f'from {1 - rank()}') == b'hello'");

        // This process knows nothing of Muster, so rank 0 itself must be listening there.
        String read = "dist.TCPStore('127.0.0.1', %d, 2, False, timedelta(minutes=1)).get('from 1')";
        assertThat(lab.console(torch).run(read.formatted(own))).isEqualTo("b'hello'");
        job.run("me.agree('after')");
        job.finish();
        nodes.expectHealthy(2);
    }

    @TorchTest(with = {"plain", "standalone", "static", "elastic"})
    void torchrun(Torch torch, String mode) {
        named(launcher(torch, mode, 0), mode).start().awaitSuccess();

        nodes.expectHealthy(2);
    }

    @TorchTest(with = {"plain", "static"})
    void staticTorchrunRestarts(Torch torch, String mode) {
        assertSurvivesTwoCrashes(torch, mode);
    }

    /** The agent of 2.3 closes its own rendezvous when it restarts its workers. */
    @TorchTest(
            except = "2.3",
            with = {"standalone", "elastic"})
    void elasticTorchrunRestarts(Torch torch, String mode) {
        assertSurvivesTwoCrashes(torch, mode);
    }

    private void assertSurvivesTwoCrashes(Torch torch, String mode) {
        named(launcher(torch, mode, 2), mode).start().awaitSuccess();

        nodes.expect(report -> {
            report.assertRecovered("failed 2", "failed 2", "completed 2");
            assertThat(report.runs().subList(0, 2))
                    .allMatch(run -> run.firstFailure().rank() == 1);
        });
    }

    private Command launcher(Torch torch, String mode, int crashes) {
        takeThePort();
        List<Object> rendezvous = switch (mode) {
            case "plain" -> List.of();
            case "standalone" -> List.of("--standalone");
            case "static" -> List.of("--nnodes=1", "--node_rank=0", "--master_addr=127.0.0.1", "--master_port", port);
            default ->
                List.of("--nnodes=1", "--rdzv_backend=c10d", "--rdzv_id=job", "--rdzv_endpoint=localhost:" + port);
        };
        return nodes.of(torch)
                .own(lab.torchrun(torch, rendezvous, "--nproc_per_node=2", "--max_restarts", crashes))
                .args("--monitor_interval=0.1", "--start_method=fork", "--run_path")
                .args(Project.PYTHON.resolve("runs/crashing_worker.py"), crashes);
    }

    private static Command named(Command command, String job) {
        return command.env("JOB", job).env("SEED", Long.getLong("seed", 1));
    }
}
