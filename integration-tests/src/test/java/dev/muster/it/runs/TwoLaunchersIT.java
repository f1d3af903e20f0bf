package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import dev.muster.it.support.Store;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Two c10d torchruns with different ids start together on one port. */
class TwoLaunchersIT {
    private static final List<String> IDS = List.of("apples", "pears");
    private static final String SENT = "sent to port ";

    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void bothFinishOnPyTorchsOwnStore(Torch torch) throws IOException {
        List<Child> agents = launch(torch, lab.stockStore(torch));
        for (String id : IDS) {
            mark(id, "go0", "go1", "stop");
        }
        assertFinished(agents);
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void onlyOneIsAdoptedAndTheOtherIsReported(Torch torch) throws IOException {
        MusterProcess muster = lab.muster("--adopt-workers").start();
        List<Child> agents = launch(torch, muster);
        String adoption = SENT + muster.port();
        List<Boolean> adopted = agents.stream()
                .map(agent -> agent.awaitLines(SENT, 2).contains(adoption))
                .toList();
        assertThat(adopted).as("which of %s were adopted", IDS).containsExactlyInAnyOrder(true, false);
        String first = IDS.get(adopted.indexOf(true));
        String second = IDS.get(adopted.indexOf(false));

        mark(second, "crash");
        assertThat(agents.get(IDS.indexOf(second)).awaitLines(SENT, 4))
                .as("after a restart")
                .doesNotContain(adoption);
        // These two would make a whole group, if they met.
        mark(first, "go0");
        mark(second, "go1");
        new Seen(muster).awaitWaiters(1);
        mark(first, "go1");
        mark(second, "go0");
        agents.forEach(agent -> agent.awaitLines("in team ", 2));

        eventually()
                .untilAsserted(() -> assertThat(new Reported(muster).of("port-shared"))
                        .singleElement()
                        .satisfies(finding ->
                                assertThat(finding.get("message").asString()).contains(second)));
        mark(first, "stop");
        mark(second, "stop");
        assertFinished(agents);
        assertThat(new Seen(muster).sizes()).containsExactly(2);
    }

    private List<Child> launch(Torch torch, Store store) {
        Command torchrun = lab.torchrun(torch, "--nnodes=1", "--nproc_per_node=2", "--monitor_interval=0.1")
                .args("--max_restarts=1", "--local_addr=127.0.0.1", "--rdzv_backend=c10d", "--rdzv_conf=is_host=0")
                .args("--rdzv_endpoint", store.address() + ":" + store.port());
        return IDS.stream()
                .map(id -> torchrun.named(id)
                        .env("JOB", id)
                        .args("--rdzv_id", id, "--start_method=fork")
                        .args("--run_path", Project.PYTHON.resolve("runs/idle_worker.py"))
                        .start())
                .toList();
    }

    private void mark(String id, String... events) throws IOException {
        for (String event : events) {
            Files.createFile(lab.directory().resolve(id + "." + event));
        }
    }

    /** A worker that met one of the other job fails. */
    private static void assertFinished(List<Child> agents) {
        Child.awaitSuccess(agents);
        agents.forEach(agent -> agent.awaitLines("finished as one of 2", 2));
    }
}
