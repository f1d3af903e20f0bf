package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The pods of a static torchrun job are replaced one by one, and any that fails is restarted, as a kubelet would. */
@Slow
class ReplacedPodsIT {
    private static final int PODS = 3;

    @RegisterExtension
    final Lab lab = new Lab();

    private final List<Agent> pods = new ArrayList<>();
    private Cluster cluster;
    private Command torchrun;

    @TorchTest(usually = "2.14")
    void theJobConverges(Torch torch) throws IOException {
        cluster = new Cluster(lab);
        torchrun = lab.torchrun(
                        torch, "--nnodes", PODS, "--nproc_per_node=1", "--master_addr=node0", "--monitor_interval=0.1")
                .env("JOB", "pods");
        for (int pod = 0; pod < PODS; pod++) {
            Files.createFile(lab.directory().resolve("pods.go" + pod));
            pods.add(start(pod));
        }
        eventually("the job forms").until(this::isOneTeam);

        for (int pod : new int[] {2, 0, 1}) {
            replace(pod);
            eventually("pod " + pod + " gets as far as it can").until(() -> {
                restartFailedPods();
                return isOneTeam() || waits(pods.get(pod));
            });
        }

        eventually("the job forms again").until(() -> {
            restartFailedPods();
            return isOneTeam();
        });
        Files.createFile(lab.directory().resolve("pods.stop"));
        for (Agent pod : pods) {
            assertThat(pod.report().outcomes()).containsExactly("completed " + PODS);
            assertThat(pod.report().exitStatus()).isZero();
        }
    }

    private Agent start(int pod) {
        Command command = torchrun.args("--node_rank", pod, "--start_method=fork")
                .args("--run_path", Project.PYTHON.resolve("runs/idle_worker.py"))
                .on(cluster.host(Math.min(pod, 1)));
        return Agent.start(lab, command, Agent.server(cluster.muster()));
    }

    private void replace(int pod) {
        pods.get(pod).process().close();
        pods.set(pod, start(pod));
    }

    private void restartFailedPods() {
        IntStream.range(0, PODS)
                .filter(pod -> !pods.get(pod).process().isAlive())
                .forEach(this::replace);
    }

    private boolean isOneTeam() {
        List<String> teams = pods.stream()
                .flatMap(pod -> pod.process().lines().stream().filter(line -> line.startsWith("in team ")))
                .toList();
        return teams.size() == PODS && Set.copyOf(teams).size() == 1;
    }

    /** Whether the pod's torchrun or its worker is blocked in the store. */
    private boolean waits(Agent pod) {
        return ProcessHandle.of(pod.process().pid()).stream()
                .flatMap(ProcessHandle::descendants)
                .anyMatch(process -> Stores.of(cluster.muster()).waits(process.pid()));
    }
}
