package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static dev.muster.it.diagnosis.Findings.STALL_MILLIS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Jobs that wait for a worker that never comes. */
class MissingRankIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(differs = true)
    void namesTheMissingRanksUntilTheyCome(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Findings findings = new Findings(muster);
        Job job = Job.beside(muster, lab, torch, 6).start(0, 2, 4);

        findings.awaitOnly("missing-rank", finding -> {
            assertThat(finding.ranks()).containsExactly(1, 3);
            assertThat(finding.message()).startsWith("Ranks 1,3 have not joined. ");
            // In older releases, ranks 2 and 4 may block while they connect to rank 0, which the store cannot see.
            if (torch.atLeast("2.14")) {
                assertThat(finding.pids()).containsExactlyInAnyOrderElementsOf(job.pids(0, 2, 4));
            } else {
                assertThat(finding.pids()).containsAll(job.reportedPids(torch, 0));
            }
        });
        assertThat(muster.metric("muster_findings{kind=\"missing-rank\"}")).isEqualTo(1);
        assertThat(muster.metric("muster_waiters")).isBetween(1.0, 3.0);
        assertThat(muster.metric("muster_oldest_wait_seconds")).isGreaterThanOrEqualTo(STALL_MILLIS / 1000.0);

        job.start(1, 3);
        findings.awaitOnly(
                "missing-rank", finding -> assertThat(finding.ranks()).containsExactly(5));

        job.form().assertWorks();
        findings.awaitNone();
        assertThat(muster.metric("muster_findings")).isZero();
    }

    @TorchTest(only = {"1.9", "2.14"})
    void theWorldSizeShowsTheHighRanksAndAnEmptySeat(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER, "--world-size", 4).start();
        Findings findings = new Findings(muster);
        Job job = Job.beside(muster, lab, torch, 4).start(0, 1);

        findings.awaitOnly("missing-rank", finding -> {
            assertThat(finding.ranks()).containsExactly(2, 3);
            assertThat(finding.pids()).hasSize(2);
            assertThat(finding.message()).endsWith("Of 4 workers, 2 have not come.");
        });

        List<Long> lost = job.reportedPids(torch, 1);
        job.kill(1);
        findings.await(List.of("lost-worker", "missing-rank"), finding -> {
            assertThat(finding.ranks()).containsExactly(1);
            assertThat(finding.pids()).isEqualTo(lost);
            assertThat(finding.message()).contains("nobody has taken its place");
        });

        job.form().assertWorks();
        findings.awaitNone();
    }

    /** With no agent flag, rank 0 counts the workers before it does anything else: PyTorch's "2/4 clients joined". */
    @TorchTest(only = {"1.9", "2.14"})
    void rankZeroIsNotBlamedWhileItCountsTheOthers(Torch torch) {
        Network network = lab.network();
        MusterProcess muster = lab.muster(STALL_AFTER).on(network.storeHost()).start();
        Findings findings = new Findings(muster);
        Job job = new Job(lab.consoleCommand(torch).on(network.workerHost()).env(muster.masterEnv()), 4);

        job.start(0);
        findings.awaitOnly("missing-rank", finding -> {
            assertThat(finding.ranks()).isEmpty();
            assertThat(finding.message()).endsWith("for the rest to connect. So far 1 worker has come.");
        });

        job.start(2);
        findings.awaitOnly("missing-rank", finding -> {
            assertThat(finding.ranks()).containsExactly(1);
            assertThat(finding.pids()).containsExactlyInAnyOrderElementsOf(job.reportedPids(torch, 0, 2));
        });

        job.start(1);
        findings.awaitOnly(
                "missing-rank", finding -> assertThat(finding.ranks()).containsExactly(3));

        job.form().assertWorks();
        findings.awaitNone();
    }

    @TorchTest(only = {"1.9", "2.14"})
    void namesTheWorkerThatHasNotMadeASubgroup(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Job job = Job.beside(muster, lab, torch, 2).form();

        job.rank(0).begin("dist.new_group([0, 1])");

        new Findings(muster).awaitOnly("missing-rank", finding -> {
            assertThat(finding.json().path("group").asString()).isEqualTo("1");
            assertThat(finding.ranks()).containsExactly(1);
            assertThat(finding.pids()).isEqualTo(job.reportedPids(torch, 0));
            assertThat(finding.message()).contains("Connected but not waiting: rank 1 (");
            assertThat(finding.advice()).contains("new_group");
        });
    }

    /** There is no GPU, so real clients send NCCL's key pattern. */
    @TorchTest(since = "2.5")
    void underNcclItNamesTheHostsThatWaitAndGuessesNoRank(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER, "--world-size", 3).start();
        Findings findings = new Findings(muster);
        List<Console> ranks = Stream.generate(() -> lab.console(torch)).limit(3).toList();
        List<Long> pids = ranks.stream().map(rank -> rank.process().pid()).toList();
        String connect = "store = connect(" + muster.port() + ", world_size=3)";
        for (Console waiter : ranks.subList(1, 3)) {
            waiter.run(connect);
            waiter.begin("store.get('default_pg/0//cuda//0')");
        }
        findings.awaitOnly("missing-rank", finding -> {
            assertThat(finding.pids()).hasSize(2);
            assertThat(finding.message()).endsWith("Of 3 workers, 1 has not come.");
        });

        ranks.get(0).run(connect);
        findings.awaitOnly("missing-rank", finding -> {
            assertThat(finding.ranks()).isEmpty();
            assertThat(finding.pids()).containsExactlyInAnyOrderElementsOf(pids.subList(1, 3));
            assertThat(finding.message())
                    .startsWith("2 workers on 127.0.0.1 have waited")
                    .contains("an NCCL id that nobody has published")
                    .endsWith("pid " + pids.get(0) + ").");
        });

        ranks.get(0).run("store.set('default_pg/0//cuda//0', 'id')");
        findings.awaitNone();
    }
}
