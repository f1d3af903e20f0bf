package dev.muster.it.runs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Init, destroy, init. NCCL is tested by its key pattern, with a watchdog that polls throughout. */
class ReinitIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final Jobs jobs = new Jobs(lab);

    private static final int CYCLES = 20;

    @Execution(CONCURRENT)
    @TorchTest(
            with = {"plain", "old-group-kept", "one-store"},
            differs = true)
    void glooFormsTwentyTimes(Torch torch, String style) {
        formsTwentyTimes(torch, "gloo", style);
    }

    @Execution(CONCURRENT)
    @TorchTest(
            with = {"plain", "old-group-kept", "one-store"},
            differs = true)
    @Slow
    void ncclsPatternFormsTwentyTimes(Torch torch, String style) {
        formsTwentyTimes(torch, "nccl", style);
    }

    /** Here each new rank 0 also binds a port of its own, and polls {@code init/} until all have come. */
    @Execution(CONCURRENT)
    @TorchTest(differs = true)
    @Slow
    void glooFormsTwentyTimesWithTheStoreOnAnotherHost(Torch torch) {
        Network network = lab.network();
        MusterProcess muster = lab.muster().on(network.storeHost()).start();
        Command job = lab.python(torch, "runs/job.py", "gloo", "--cycles", CYCLES);
        jobs.run(jobs.named(job.on(network.workerHost()).env(muster.masterEnv()), "0"), 3);
        new Seen(muster).assertEndedCleanly();
        assertThat(new Seen(muster).sizes()).hasSize(CYCLES).containsOnly(3);
    }

    private void formsTwentyTimes(Torch torch, String backend, String style) {
        // With no pid and no close, only the world size tells such a re-init from a slow rank.
        boolean needsSize =
                backend.equals("nccl") && style.equals("old-group-kept") && torch.atLeast("2.1") && torch.before("2.5");
        MusterProcess muster = (needsSize ? lab.muster("--world-size", 3) : lab.muster()).start();
        Seen seen = new Seen(muster);
        for (String barrier : Jobs.barriers(torch)) {
            jobs.run(jobs.job(torch, muster, barrier, backend, "--cycles", CYCLES, "--style", style), 3);
            seen.assertEndedCleanly();
        }
        assertThat(seen.runs()).hasSize(CYCLES * Jobs.barriers(torch).size());
    }
}
