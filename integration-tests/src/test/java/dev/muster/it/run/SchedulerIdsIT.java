package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.SharedHosts.Way;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** With a server, Slurm's ids neither part what PyTorch would join, nor join what it would part. */
class SchedulerIdsIT {
    private static final int KILLED_BY_SEGV = 139;
    private static final Path WORKER = Machine.script("run/summing_worker.py");
    private static final List<Boolean> START_ORDERS = List.of(false, true);

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            usually = {"1.9", "2.14"},
            with = {"BARE", "WRAPPED"})
    void twoTasksOfAnArrayTrainTogether(Torch torch, Way way) {
        MusterProcess muster = server(way);
        List<Machine> tasks = IntStream.range(0, 2)
                .mapToObj(task -> node(
                        task,
                        torch,
                        muster,
                        "SLURM_ARRAY_JOB_ID=70",
                        "SLURM_ARRAY_TASK_ID=" + task,
                        "SLURM_JOB_ID=7" + task))
                .toList();
        // A task that starts alone trains alone after a while, so neither may still be importing PyTorch.
        tasks.forEach(task -> task.console(lab).finish());

        List<Child> launchers = new ArrayList<>();
        for (boolean secondIsEarly : START_ORDERS) {
            launchers.addAll(train(tasks, "1:2", HOSTS.port(), secondIsEarly));
        }

        assertTrained(torch, way, launchers);
    }

    @TorchTest(
            usually = "2.14",
            with = {"BARE", "WRAPPED"})
    @Slow
    void aRequeuedJobTrainsWhileANodeOfItsLastAttemptIsFrozen(Torch torch, Way way) {
        MusterProcess muster = server(way);
        String id = "SLURM_JOB_ID=80";
        List<List<Machine>> requeues = new ArrayList<>();
        // An old launcher's heartbeat garbles its exit barrier, so that it may never end. Slurm then has to kill it.
        boolean isKilled = !torch.atLeast("2.0");
        requeues.add(List.of(node(0, torch, muster, id), node(1, torch, muster, id)));
        if (torch.atLeast("2.14")) {
            String count = "SLURM_RESTART_COUNT=1";
            requeues.add(List.of(node(0, torch, muster, id, count), node(1, torch, muster, id, count)));
        }
        // Each requeue and start order has a job of its own to follow, so that they share the first attempt's agents.
        List<Integer> ports = IntStream.range(0, requeues.size() * START_ORDERS.size())
                .mapToObj(unused -> HOSTS.port())
                .toList();
        Machine freezing = node(1, torch, muster, id);
        try {
            failWithAFrozenNode(node(0, torch, muster, id), freezing, ports, isKilled);

            List<Child> launchers = new ArrayList<>();
            int next = 0;
            for (List<Machine> nodes : requeues) {
                for (boolean secondIsEarly : START_ORDERS) {
                    launchers.addAll(train(nodes, "2", ports.get(next++), secondIsEarly));
                }
            }

            assertTrained(torch, way, launchers);
        } finally {
            // The lab would ask the frozen zygote to end its forks, and wait for each in vain.
            if (freezing.node() != null) {
                freezing.agent().process().close();
            }
        }
    }

    private void failWithAFrozenNode(Machine failing, Machine freezing, List<Integer> ports, boolean isKilled) {
        List<Child> failed = new ArrayList<>();
        List<Child> frozen = new ArrayList<>();
        for (int port : ports) {
            failed.add(torchrun(failing, "2", port)
                    .args("--pause=frozen", "--fail")
                    .start());
            frozen.add(torchrun(freezing, "2", port).args("--pause=never").start());
        }
        Stream.concat(failed.stream(), frozen.stream()).forEach(launcher -> launcher.awaitLine("paused"));

        (freezing.node() == null ? frozen : List.of(freezing.agent().process())).forEach(SchedulerIdsIT::freeze);
        lab.command("touch", "frozen").output();

        for (Child launcher : failed) {
            if (isKilled) {
                launcher.awaitLine("Worker group failed");
                launcher.close();
            } else {
                assertThat(launcher.awaitExit()).isEqualTo(1);
            }
        }
        if (failing.node() != null) {
            failing.node().giveUp();
        }
    }

    private static void freeze(Child root) {
        root.signal("STOP");
        ProcessHandle.of(root.pid()).orElseThrow().descendants().forEach(one -> Child.signal("STOP", one.pid()));
    }

    /** Null for a job without Muster. */
    private MusterProcess server(Way way) {
        return way == Way.BARE ? null : lab.muster().on(HOSTS.host(0)).start();
    }

    private Machine node(int host, Torch torch, MusterProcess muster, String... variables) {
        return muster == null
                ? HOSTS.bare(host, torch)
                : HOSTS.start(lab, host, torch, List.of(variables), Agent.server(muster));
    }

    private List<Child> train(List<Machine> nodes, String count, int port, boolean secondIsEarly) {
        return HOSTS.startBoth(torchrun(nodes.get(0), count, port), torchrun(nodes.get(1), count, port), secondIsEarly);
    }

    private Command torchrun(Machine machine, String nodes, int port) {
        return machine.torchrun(lab, "--nnodes", nodes, "--max_restarts=0", "--rdzv_backend=c10d")
                .args("--rdzv_id=job", "--rdzv_endpoint=node0:" + port, WORKER);
    }

    private static void assertTrained(Torch torch, Way way, List<Child> launchers) {
        if (way == Way.BARE && torch.before("2.0")) {
            // PyTorch's own store can crash its launcher, if a peer still asks for a key while it is torn down.
            assertThat(launchers).allSatisfy(one -> assertThat(one.awaitExit()).isIn(0, KILLED_BY_SEGV));
        } else {
            Child.awaitSuccess(launchers);
        }
        assertThat(launchers).allSatisfy(one -> assertThat(one.output()).contains("counted 2 ranks"));
    }
}
