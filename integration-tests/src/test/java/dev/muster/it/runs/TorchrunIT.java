package dev.muster.it.runs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Restarts under torchrun. Before 2.7 an agent insists on binding the port, so there the store has its own host. */
class TorchrunIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final Jobs jobs = new Jobs(lab);

    private static final int WORKERS_PER_AGENT = 2;

    private MusterProcess muster;
    private Command torchrun;

    @Execution(CONCURRENT)
    @TorchTest(
            with = {"1", "2"},
            differs = true)
    void staticWorkersSurviveTwoCrashes(Torch torch, int agents) {
        serve(torch);
        Command launch = torchrun.args("--nnodes", agents, "--max_restarts", 2)
                .args("--master_addr", muster.address(), "--master_port", muster.port())
                .env(torch.atLeast("2.7") ? muster.agentEnv() : muster.masterEnv());
        for (String barrier : Jobs.barriers(torch)) {
            Command job = jobs.named(launch, barrier);
            List<Child> nodes = IntStream.range(0, agents)
                    .mapToObj(node -> withScript(job.args("--node_rank", node), "crashing_worker.py", 2)
                            .start())
                    .toList();
            assertFinished(nodes, agents * WORKERS_PER_AGENT);
            assertThat(nodes.get(agents - 1).awaitLines("about to crash", 2)).hasSize(2);
        }
        assertThat(new Seen(muster).sizes())
                .containsOnly(agents * WORKERS_PER_AGENT)
                .hasSize(3 * Jobs.barriers(torch).size());
    }

    @Execution(CONCURRENT)
    @TorchTest(differs = true)
    void oneRendezvousIdServesTwiceAndTwoServeAtOnce(Torch torch) {
        serve(torch);
        if (torch.release().equals("2.5")) {
            // That release sends every id's workers to the rendezvous store, where two jobs mix on any server.
            torchrun = torchrun.env("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", 1);
        }
        for (List<String> ids : List.of(List.of("first"), List.of("first", "second"))) {
            List<Child> launches = ids.stream()
                    .map(id -> withScript(elastic(torch, id, "1"), "crashing_worker.py", 0)
                            .start())
                    .toList();
            assertFinished(launches, WORKERS_PER_AGENT);
            new Seen(muster).assertEndedCleanly();
        }
    }

    /** The agent of 2.3 closes its own rendezvous when it restarts its workers. */
    @Execution(CONCURRENT)
    @TorchTest(except = "2.3")
    void adoptedWorkersSurviveTwoCrashes(Torch torch) {
        serve(torch, "--adopt-workers");
        Command job = elastic(torch, "adopted", "1").args("--max_restarts", 2);
        assertFinished(List.of(withScript(job, "crashing_worker.py", 2).start()), WORKERS_PER_AGENT);
        assertThat(new Seen(muster).sizes()).containsExactly(2, 2, 2);
    }

    /** Earlier agents cannot outlive node 0, on PyTorch's own store either. */
    @Execution(CONCURRENT)
    @TorchTest(
            since = "2.14",
            with = {"0", "1"})
    void adoptedWorkersSurviveTheReplacementOfANode(Torch torch, int lost) throws IOException {
        serve(torch, "--adopt-workers");
        Command node = withScript(
                elastic(torch, "nodes", "2").env("JOB", "nodes").args("--max_restarts", 5), "training_worker.py");
        List<Child> nodes = new ArrayList<>(List.of(node.start(), node.start()));
        nodes.forEach(agent -> agent.awaitLines("training: size 4", 2));

        // Agents take their ranks in the order of their pids.
        nodes.sort(Comparator.comparingLong(Child::pid));
        nodes.remove(lost).close();
        nodes.add(node.start());
        nodes.get(0).awaitLines("training: size 4", 4);
        Files.createFile(lab.directory().resolve("nodes.stop"));

        assertFinished(nodes, 4);
        assertThat(new Seen(muster).sizes()).containsExactly(4, 4);
    }

    /** Whether a stale address fails depends on which of two ports is higher, so one stock failure is asked for. */
    private void serve(Torch torch, Object... flags) {
        torchrun = lab.torchrun(torch, "--nproc_per_node", WORKERS_PER_AGENT, "--monitor_interval", "0.1");
        if (torch.atLeast("2.7")) {
            muster = lab.muster(flags).start();
        } else {
            Network network = lab.network();
            muster = lab.muster(flags).on(network.storeHost()).start();
            torchrun = torchrun.on(network.workerHost());
        }
    }

    private Command elastic(Torch torch, String id, String nodes) {
        return jobs.named(torchrun, "0")
                .args("--nnodes", nodes, "--rdzv_backend", "c10d", "--rdzv_id", id)
                .args("--rdzv_endpoint", muster.address() + ":" + muster.port())
                .args("--rdzv_conf", "is_host=0,last_call_timeout=1,keep_alive_interval=1")
                .args(torch.atLeast("2.0") ? List.of("--local_addr", "127.0.0.1") : List.of());
    }

    private static Command withScript(Command agent, String script, Object... args) {
        return agent.args("--start_method=fork", "--run_path", Project.PYTHON.resolve("runs/" + script))
                .args(args);
    }

    private static void assertFinished(List<Child> agents, int worldSize) {
        Child.awaitSuccess(agents);
        agents.forEach(agent -> agent.awaitLines("finished as one of " + worldSize, WORKERS_PER_AGENT));
    }
}
