package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static dev.muster.it.diagnosis.Findings.STALL_MILLIS;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Workers that are lost, left over, claim a taken rank, are turned away, or never come. */
class WorkerFindingsIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest
    void aCrashIsALostWorkerAndItsSurvivorsTurnStaleOnceTheJobIsRestarted(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Findings findings = new Findings(muster);
        Job old = Job.beside(muster, lab, torch, 4).form();
        List<Long> crashed = old.reportedPids(torch, 2);

        old.kill(2);
        findings.awaitOnly("lost-worker", finding -> assertThat(finding.ranks()).containsExactly(2));
        old.kill(0);
        findings.awaitOnly("lost-worker", finding -> {
            assertThat(finding.ranks()).containsExactly(2);
            assertThat(finding.pids()).isEqualTo(crashed);
            assertThat(finding.message()).contains("was the first to leave run 1", "2 workers (ranks 1,3)");
        });

        Job restarted = Job.beside(muster, lab, torch, 4).form();
        findings.awaitOnly("stale-worker", finding -> {
            assertThat(finding.json().path("run").asInt()).isEqualTo(1);
            assertThat(finding.ranks()).containsExactly(1, 3);
            assertThat(finding.pids()).containsExactlyInAnyOrderElementsOf(old.reportedPids(torch, 1, 3));
            assertThat(finding.addresses()).containsOnly("127.0.0.1");
        });
        assertThat(muster.metric("muster_stale_workers")).isEqualTo(2);

        old.killAll();
        findings.awaitNone();
        restarted.assertWorks();
        findings.assertRaisedAndLogged("lost-worker", 1);
        findings.assertRaisedAndLogged("stale-worker", 1);
    }

    @TorchTest(only = {"1.9", "2.14"})
    void aCrashWhileFormingIsStillExplainedAfterTheRestWereCutOff(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Findings findings = new Findings(muster);
        Job job = Job.beside(muster, lab, torch, 3).start(0, 1);
        eventually()
                .untilAsserted(() -> assertThat(
                                muster.getJson("/api/v1/stores/default").at("/runs/0/members"))
                        .extracting(member -> member.at("/waiting/awaitedRank").asInt(-1))
                        .containsExactly(2, 2));
        List<Long> crashed = job.reportedPids(torch, 1);

        job.kill(1);

        assertThat(job.rank(0).error()).containsAnyOf("Connection reset by peer", "Failed to recv, got 0 bytes");
        findings.awaitOnly("lost-worker", finding -> {
            assertThat(finding.ranks()).containsExactly(1);
            assertThat(finding.pids()).isEqualTo(crashed);
            assertThat(finding.message()).contains("Muster closed the 1 connection");
        });
        findings.assertRaisedAndLogged("lost-worker", 1);
        assertThat(muster.metric("muster_fences_total")).isEqualTo(1);

        job.killAll();
        job.form();
        findings.awaitNone();
    }

    @TorchTest
    void aLocalRankPassedAsTheGlobalOneIsADuplicate(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Findings findings = new Findings(muster);
        Job firstNode = Job.beside(muster, lab, torch, 2).start(0);
        findings.awaitOnly(
                "missing-rank", finding -> assertThat(finding.ranks()).containsExactly(1));

        Job secondNode = Job.beside(muster, lab, torch, 2).start(0);

        findings.await(List.of("duplicate-rank", "missing-rank"), finding -> {
            assertThat(finding.ranks()).containsExactly(0);
            assertThat(finding.pids())
                    .containsExactly(
                            firstNode.reportedPids(torch, 0).get(0),
                            secondNode.reportedPids(torch, 0).get(0));
            assertThat(finding.advice()).contains("RANK, not LOCAL_RANK");
        });
        secondNode.form().assertWorks();
        findings.awaitNone();
        findings.assertRaisedAndLogged("duplicate-rank", 1);
    }

    @TorchTest(
            only = "2.14",
            with = {"false", "true"})
    void torchrunsWorkersBypassTheStoreUnlessItAdoptsThem(Torch torch, boolean adopt) {
        MusterProcess muster =
                lab.muster(STALL_AFTER, "--adopt-workers=" + adopt).start();
        Findings findings = new Findings(muster);

        Child agent = lab.torchrun(torch, "--nnodes=1", "--nproc-per-node=2", "--local-addr=127.0.0.1")
                .args("--rdzv-backend=c10d", "--rdzv-id=nightly", "--rdzv-conf=is_host=0")
                .args("--rdzv-endpoint=127.0.0.1:" + muster.port(), "--start-method=fork", "--run-path")
                .args(Project.PYTHON.resolve("diagnosis/idle_job.py"))
                .start();
        eventually().until(() -> agent.output().split("formed", -1).length == 3);

        if (adopt) {
            findings.holdFor(2 * STALL_MILLIS, all -> assertThat(all).isEmpty());
            return;
        }
        findings.awaitOnly("store-bypassed", finding -> {
            assertThat(finding.pids()).containsOnly(agent.pid());
            assertThat(finding.message()).contains("\"nightly");
            assertThat(finding.advice()).contains("--adopt-workers");
        });
        findings.assertRaisedAndLogged("store-bypassed", 1);
        agent.close();
        findings.awaitNone();
    }

    @TorchTest(only = {"1.9", "2.14"})
    void aRankThatPassesALimitIsNamedWithTheFlag(Torch torch) {
        MusterProcess muster = lab.muster("--max-value-size", "4KiB").start();
        Job job = Job.beside(muster, lab, torch, 2).form();

        job.rank(1).fail(Job.STORE + ".set('big', 'x' * 5000); " + Job.STORE + ".get('big')");

        new Findings(muster).awaitOnly("refused-client", finding -> {
            assertThat(finding.ranks()).containsExactly(1);
            assertThat(finding.pids()).isEqualTo(job.reportedPids(torch, 1));
            assertThat(finding.message()).contains("value-size");
            assertThat(finding.advice()).contains("--max-value-size");
        });
    }

    @TorchTest(only = {"1.9", "2.14"})
    void aWorkerThatIsPointedAtTheAdminPortIsToldApart(Torch torch) {
        MusterProcess muster = lab.muster().start();

        new Job(lab.consoleCommand(torch).env(muster.agentEnv()).env("MASTER_PORT", muster.adminPort()), 2).start(1);

        new Findings(muster)
                .awaitOnly(
                        "refused-client",
                        finding -> assertThat(finding.advice()).contains("MASTER_PORT is the admin port"));
    }

    @Test
    void aHostOutsideTheAllowListIsOneFindingHoweverOftenItTries() {
        Network network = lab.network();
        MusterProcess muster =
                lab.muster("--allow", "127.0.0.1").on(network.storeHost()).start();
        Job job = new Job(
                lab.consoleCommand(Torch.newest()).on(network.workerHost()).env(muster.agentEnv()), 2);

        job.start(0, 1);
        job.rank(0).error();
        job.rank(1).error();

        new Findings(muster).awaitOnly("refused-client", finding -> {
            assertThat(finding.addresses()).containsExactly(network.workerHost().address());
            assertThat(finding.message()).contains("not-allowed", "2 such refusals");
            assertThat(finding.advice()).contains("--allow");
        });
        assertThat(muster.metric("muster_refusals_total{reason=\"not-allowed\"}"))
                .isEqualTo(2);
        assertThat(muster.process().awaitLines("not-allowed", 1)).hasSize(1);
    }
}
