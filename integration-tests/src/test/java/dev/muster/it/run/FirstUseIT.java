package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Whole commands as a user types them. Nothing is forked, so each process has to find the hook for itself. */
class FirstUseIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @TorchTest(since = "1.8", usually = "2.14")
    void theReadmesExampleTrains(Torch torch) {
        Path report = lab.directory().resolve("report.json");

        Command.Result result = lab.command("sh", "-c", "./muster run -- python examples/ddp.py")
                .in(Project.ROOT)
                .env("PATH", torch.python().getParent() + ":" + System.getenv("PATH"))
                .env("JAVA_HOME", System.getProperty("java.home"))
                .env("MUSTER_REPORT", report)
                .env("GLOO_SOCKET_IFNAME", "lo")
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1)
                .run();

        assertThat(result.stdout())
                .as(result.stderr())
                .contains("Trained on 4 ranks: ")
                .doesNotContain("muster");
        assertThat(result.stderr()).containsPattern("(?m)^muster: .*http://");
        Report.read(report).assertHealthy(4);
    }

    @Execution(CONCURRENT)
    @TorchTest(usually = "2.14")
    void torchrunsWorkersStillRunTheUsersSitecustomize(Torch torch) throws IOException {
        Path site = Files.createDirectory(lab.directory().resolve("site"));
        Files.writeString(site.resolve("sitecustomize.py"), "import builtins\nbuiltins.greeting = 'customized'\n");
        Path script = Files.writeString(lab.directory().resolve("train.py"), """
                import os, sitecustomize, torch.distributed as dist
                dist.init_process_group("gloo")
                os.write(1, f"rank {dist.get_rank()} is {greeting} by {sitecustomize.__file__}\\n".encode())
                dist.barrier()
                """);

        Agent agent = Agent.start(
                lab,
                lab.torchrun(torch, "--nproc_per_node=2", "--monitor_interval=0.1", script)
                        .env("PYTHONPATH", site));

        agent.report().assertHealthy(2);
        String by = " is customized by " + site.resolve("sitecustomize.py");
        assertThat(agent.process().lines()).contains("rank 0" + by, "rank 1" + by);
    }
}
