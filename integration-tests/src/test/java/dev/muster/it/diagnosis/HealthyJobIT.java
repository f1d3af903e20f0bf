package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static dev.muster.it.diagnosis.Findings.STALL_MILLIS;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A job with nothing wrong gives no finding. */
class HealthyJobIT {
    /** Gloo's destructor can deadlock when it directly follows a collective. */
    private static final String DESTROY = "__import__('time').sleep(0.05); dist.destroy_process_group()";

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest
    void noneIsEverRaisedThroughSubgroupsReinitsAnEndAndARerun(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Findings findings = new Findings(muster);

        CompletableFuture<Void> jobs = CompletableFuture.runAsync(() -> {
            Job job = Job.beside(muster, lab, torch, 3).form();
            for (int round = 0; round < 3; round++) {
                job.runOnAll("dist.new_group([0, 2]); None");
                job.assertWorks();
                job.runOnAll(DESTROY + "; " + Job.INIT);
            }
            job.runOnAll(DESTROY);
            job.killAll();
            Child.awaitSuccess(lab.python(torch, Project.ROOT.resolve("examples/ddp.py"))
                    .env(muster.agentEnv())
                    .startRanks(3));
        });
        // Each call is a fresh diagnosis, so this looks into the moments between two runs too.
        eventually().until(() -> {
            assertThat(findings.now()).isEmpty();
            return jobs.isDone();
        });

        jobs.join();
        assertThat(muster.metric("muster_runs_opened_total")).isEqualTo(5);
        assertThat(muster.metric("muster_findings_raised_total")).isZero();
        assertThat(muster.log()).doesNotContain(" WARN ");
    }

    @TorchTest(only = {"1.9", "2.14"})
    void neitherSilenceNorARankZeroThatOutlastsItsPeersIsOne(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Findings findings = new Findings(muster);
        Job job = Job.beside(muster, lab, torch, 3).form();
        job.runOnAll(DESTROY + "; " + Job.INIT);
        job.assertWorks();
        findings.holdFor(2 * STALL_MILLIS, all -> assertThat(all).isEmpty());

        job.rank(1).begin(DESTROY);
        job.rank(2).run(DESTROY);
        job.kill(1, 2);

        eventually().until(() -> muster.metric("muster_workers") == 1);
        findings.holdFor(2 * STALL_MILLIS, all -> assertThat(all).isEmpty());
    }
}
