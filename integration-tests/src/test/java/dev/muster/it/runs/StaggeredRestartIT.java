package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** The pods of a static torchrun job are replaced one by one, and any that fails is restarted, as a kubelet would. */
class StaggeredRestartIT {
    private static final int NODES = 3;

    @RegisterExtension
    final Lab lab = new Lab();

    private final List<Child> pods = new ArrayList<>();
    private Command torchrun;

    @Execution(CONCURRENT)
    @TorchTest(
            only = "2.14",
            with = {"201", "120", "012", "102"})
    void theJobConvergesInAnyOrder(Torch torch, String order) throws IOException {
        MusterProcess muster = lab.muster().start();
        torchrun = lab.torchrun(torch, "--nnodes", NODES, "--nproc_per_node", 1, "--monitor_interval", "0.1")
                .args("--master_addr", muster.address(), "--master_port", muster.port())
                .env(muster.agentEnv());
        for (int node = 0; node < NODES; node++) {
            Files.createFile(lab.directory().resolve("pods.go" + node));
            pods.add(start(node));
        }
        eventually("the job forms").until(this::isOneTeam);

        for (int node : order.chars().map(Character::getNumericValue).toArray()) {
            replace(node);
            eventually("node " + node + " gets as far as it can").until(() -> {
                restartFailedPods();
                return isOneTeam() || waits(pods.get(node), new Seen(muster));
            });
        }

        eventually("the job forms again").until(() -> {
            restartFailedPods();
            return isOneTeam();
        });
        Files.createFile(lab.directory().resolve("pods.stop"));
        Child.awaitSuccess(pods);
        assertThat(pods).allMatch(pod -> pod.output().contains("finished as one of " + NODES));
    }

    private Child start(int node) {
        return torchrun.named("node" + node)
                .env("JOB", "pods")
                .args("--node_rank", node, "--start_method=fork")
                .args("--run_path", Project.PYTHON.resolve("runs/idle_worker.py"))
                .start();
    }

    private void replace(int node) {
        pods.get(node).close();
        pods.set(node, start(node));
    }

    private void restartFailedPods() {
        IntStream.range(0, NODES).filter(node -> !pods.get(node).isAlive()).forEach(this::replace);
    }

    private boolean isOneTeam() {
        List<String> teams = pods.stream()
                .flatMap(pod -> pod.lines().stream().filter(line -> line.startsWith("in team ")))
                .toList();
        return teams.size() == NODES && Set.copyOf(teams).size() == 1;
    }

    /** Whether the pod's agent or its worker is blocked in the store. */
    private static boolean waits(Child pod, Seen seen) {
        List<Long> pids = ProcessHandle.of(pod.pid()).stream()
                .flatMap(agent -> Stream.concat(Stream.of(agent), agent.descendants()))
                .map(ProcessHandle::pid)
                .toList();
        return seen.store().findParents("waiting").stream()
                .anyMatch(connection -> connection.get("waiting").has("key")
                        && pids.contains(connection.path("pid").asLong(-1)));
    }
}
