package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.diagnosis.Findings.Finding;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A wait that a client renews or polls is one wait, with one age, and is logged and counted once. */
class StalledWaitIT {
    /** Several of the renewals below. */
    private static final long WATCH_MILLIS = 900;

    @RegisterExtension
    final Lab lab = new Lab();

    private MusterProcess muster;
    private Findings findings;
    private int raisedWhileForming;

    private Job formThree(Torch torch) {
        muster = lab.muster(STALL_AFTER).start();
        findings = new Findings(muster);
        Job job = Job.beside(muster, lab, torch, 3).form();
        findings.awaitNone();
        raisedWhileForming = (int) findings.raised("stalled-wait");
        return job;
    }

    @TorchTest
    void waitersOnOneKeyAreOneFinding(Torch torch) {
        Job job = formThree(torch);

        job.rank(0).begin(Job.STORE + ".get('checkpoint/ready')");
        job.rank(2).begin(Job.STORE + ".get('checkpoint/ready')");

        findings.awaitOnly("stalled-wait", finding -> {
            assertThat(finding.ranks()).containsExactly(0, 2);
            assertThat(finding.pids()).containsExactlyInAnyOrderElementsOf(job.reportedPids(torch, 0, 2));
            assertThat(finding.message()).contains("checkpoint/ready\". Connected but not waiting: rank 1 (");
        });
        job.rank(1).run(Job.STORE + ".set('checkpoint/ready', 'yes')");
        findings.awaitNone();
        findings.assertRaisedAndLogged("stalled-wait", raisedWhileForming + 1);
    }

    @TorchTest(before = "2.1")
    void aPolledInitBarrierIsOneWait(Torch torch) {
        Job job = formThree(torch);

        // A rank outside the new group goes straight to the barrier.
        job.rank(2).begin("dist.new_group([0, 1])");

        assertOneLastingWait("init barrier");
        job.rank(0).begin("dist.new_group([0, 1])");
        job.rank(1).run("dist.new_group([0, 1])");
        findings.awaitNone();
    }

    @TorchTest(only = {"2.1", "2.14"})
    void anInitBarrierThatTimesOutAndIsRenewedIsOneWait(Torch torch) {
        Job job = formThree(torch);
        // PyTorch renews the wait every ten seconds. Only that interval is changed here.
        String barrier = """
                from types import SimpleNamespace
                real = %s
                hasty = SimpleNamespace(
                    add=real.add, set=real.set, wait=lambda keys, _: real.wait(keys, timedelta(milliseconds=100)))
                dist.distributed_c10d._store_based_barrier(dist.get_rank(), hasty, '7', 2, timedelta(minutes=5))
                """.formatted(Job.STORE);

        job.rank(2).begin(barrier);

        assertOneLastingWait("init barrier");
        assertThat(muster.metric("muster_requests_total{operation=\"cancel_wait\"}"))
                .isGreaterThan(1);
        job.rank(0).run(barrier);
        findings.awaitNone();
    }

    @TorchTest(since = "2.14")
    void theStoresOwnBarrierIsAWait(Torch torch) {
        Job job = formThree(torch);

        job.rank(2).begin(Job.STORE + ".barrier('epoch-3', 2)");

        assertOneLastingWait("epoch-3");
        job.rank(0).run(Job.STORE + ".barrier('epoch-3', 2)");
        findings.awaitNone();
    }

    private void assertOneLastingWait(String subject) {
        Finding first = findings.awaitOnly("stalled-wait", finding -> {
            assertThat(finding.ranks()).containsExactly(2);
            assertThat(finding.message()).contains(subject, "Connected but not waiting: 2 workers (ranks 0-1");
        });
        findings.holdFor(
                WATCH_MILLIS,
                all -> assertThat(all)
                        .extracting(finding -> finding.json().path("sinceMillis"))
                        .containsExactly(first.json().path("sinceMillis")));
        findings.assertRaisedAndLogged("stalled-wait", raisedWhileForming + 1);
    }
}
