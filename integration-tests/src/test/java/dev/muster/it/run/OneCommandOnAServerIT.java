package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A job under one {@code muster run} shows on the server, but does not depend on it. */
class OneCommandOnAServerIT {
    private static final String WORKER = "run/summing_worker.py";

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    /** One at a time, as old releases have one port for {@code --standalone}. */
    @TorchTest(usually = {"1.9", "2.14"})
    void itGoesOnWhenTheServerIsStopped(Torch torch) {
        assertGoesOn(torch, "TERM");
    }

    @Execution(CONCURRENT)
    @TorchTest(
            only = "2.14",
            with = {"KILL", "STOP"})
    void aNamedOneGoesOnWhenTheServerIsKilledOrFrozen(Torch torch, String signal) {
        assertGoesOn(torch, signal, "--job=named");
    }

    private void assertGoesOn(Torch torch, String signal, String... flags) {
        MusterProcess muster = lab.muster().on(HOSTS.host(0)).start();
        Object[] all =
                Stream.concat(Stream.of(Agent.server(muster)), Stream.of(flags)).toArray();
        Machine machine = HOSTS.start(lab, 0, torch, List.of(), all);
        Child.awaitSuccess(plainRanks(machine).startRanks(2));
        eventually()
                .untilAsserted(
                        () -> assertThat(muster.getJson("/api/v1/history").findValuesAsString("outcome"))
                                .containsExactly("completed"));
        String job = muster.getJson("/api/v1/history").at("/runs/0/job").asString();

        List<Child> running =
                new ArrayList<>(plainRanks(machine).args("--pause=gone").startRanks(2));
        running.forEach(rank -> rank.awaitLine("paused"));
        Child torchrun = machine.torchrun(lab, "--standalone", "--nproc_per_node=2", "--max_restarts=0")
                .args(Machine.script(WORKER), "--pause=gone")
                .start();
        torchrun.awaitLines("paused", 2);
        running.add(torchrun);
        eventually()
                .untilAsserted(
                        () -> assertThat(muster.getJson("/api/v1/stores/" + job).get("runs"))
                                .filteredOn(run -> run.get("state").asString().equals("running"))
                                .map(run -> run.get("worldSize").asInt())
                                .containsExactly(2, 2));

        muster.process().signal(signal);
        if (!signal.equals("STOP")) {
            muster.process().awaitExit();
        }
        lab.command("touch", "gone").output();

        Child.awaitSuccess(running);
        Child.awaitSuccess(plainRanks(machine).startRanks(2));
        Report report = machine.node().end();
        report.assertHealthy(2, 2, 2, 2);
        assertThat(report.job()).isEqualTo(job);
    }

    private Command plainRanks(Machine machine) {
        return machine.python(lab, WORKER).env("MASTER_ADDR", "localhost").env("MASTER_PORT", HOSTS.port());
    }
}
