package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A job that follows another, whether or not that one has gone. NCCL is tested by its key pattern. */
class RerunIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final Jobs jobs = new Jobs(lab);

    @Execution(CONCURRENT)
    @TorchTest(with = {"gloo", "nccl"})
    void theSameJobRunsAgainAtOnceAndWithOtherSizes(Torch torch, String backend) {
        MusterProcess muster = lab.muster().start();
        List<Integer> sizes = new ArrayList<>();
        for (String barrier : Jobs.barriers(torch)) {
            for (int size : List.of(3, 3, 2, 4)) {
                jobs.run(jobs.job(torch, muster, barrier, backend), size);
                sizes.add(size);
            }
        }
        new Seen(muster).assertEndedCleanly();
        assertThat(new Seen(muster).sizes()).isEqualTo(sizes);
    }

    @Execution(CONCURRENT)
    @TorchTest(
            with = {"gloo", "nccl"},
            differs = true)
    void aNewJobFormsBesideTheSurvivorsOfOneWhoseWorkerWasKilled(Torch torch, String backend) {
        MusterProcess muster = lab.muster().start();
        for (String barrier : Jobs.barriers(torch)) {
            List<Child> old = stay(torch, muster, barrier, backend);
            old.get(1).kill();
            jobs.run(jobs.job(torch, muster, barrier, backend), 3);
            assertThat(List.of(old.get(0), old.get(2))).allMatch(Child::isAlive);
            assertThat(muster.log())
                    .containsPattern("run \\d+ closed.*a worker left"
                            + (torch.atLeast("2.5") ? ".*pid " + old.get(1).pid() : ""));
        }
        assertThat(new Seen(muster).sizes())
                .containsOnly(3)
                .hasSize(2 * Jobs.barriers(torch).size());
    }

    @Execution(CONCURRENT)
    @TorchTest
    void aNewGlooJobFormsBesideAFrozenOne(Torch torch) {
        formsBesideAFrozenJob(torch, lab.muster().start(), "gloo");
    }

    @Execution(CONCURRENT)
    @TorchTest
    void withTheWorldSizeNcclsPatternFormsBesideAFrozenJobInAnyOrder(Torch torch) {
        formsBesideAFrozenJob(torch, lab.muster("--world-size", 3).start(), "nccl");
    }

    @Execution(CONCURRENT)
    @TorchTest(since = "2.1")
    void withoutTheWorldSizeItDoesOnceTheNewRankZeroHasPublished(Torch torch) {
        MusterProcess muster = lab.muster().start();
        stay(torch, muster, "0", "nccl").forEach(rank -> rank.signal("STOP"));
        Command job = jobs.job(torch, muster, "0", "nccl");
        Child first = job.rank(0, 3).start();
        eventually().until(() -> new Seen(muster).runs().size() == 2);
        Child.awaitSuccess(List.of(first, job.rank(2, 3).start(), job.rank(1, 3).start()));
    }

    @Execution(CONCURRENT)
    @TorchTest(since = "2.3")
    void theNextRunNeverSeesACrashedRunsDumpSignal(Torch torch) {
        MusterProcess muster = lab.muster().start();
        for (String barrier : Jobs.barriers(torch)) {
            List<Child> old = stay(torch, muster, barrier, "nccl");
            // A frozen rank keeps the crashed run's keys alive.
            old.get(0).signal("STOP");
            old.get(1).send("group.root.set('exception_dump', '1')");
            old.get(2).awaitLine("saw exception_dump");
            jobs.run(jobs.job(torch, muster, barrier, "nccl", "--cycles", 3), 3);
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(with = {"api", "command"})
    void aResetFreesANewJobFromAHalfFormedOne(Torch torch, String how) {
        MusterProcess muster = lab.muster().start();
        Console client = lab.console(torch);
        client.run("store = connect(%d); store.add('epoch', 7)".formatted(muster.port()));
        Child leftover = jobs.job(torch, muster, "0", "gloo").rank(0, 3).start();
        new Seen(muster).awaitWaiters(1);
        leftover.signal("STOP");

        if (how.equals("api")) {
            assertThat(muster.post("/api/v1/stores/default/reset").status()).isEqualTo(200);
        } else {
            assertThat(muster.cli("reset").status()).isZero();
        }

        assertThat(client.run("store.add('epoch', 0)")).isEqualTo("0");
        Command job = jobs.job(torch, muster, "0", "gloo");
        Child first = job.rank(1, 2).start();
        eventually().until(() -> new Seen(muster).runs().size() == 2);
        Child.awaitSuccess(List.of(first, job.rank(0, 2).start()));
        assertThat(muster.log()).contains("the store was reset");
    }

    @Execution(CONCURRENT)
    @TorchTest
    void podsThatCrashAndComeBackOneAtATimeConverge(Torch torch) throws IOException {
        MusterProcess muster = lab.muster().start();
        for (String barrier : Jobs.barriers(torch)) {
            Command pod = jobs.named(lab.python(torch, "runs/training_worker.py", "--pod"), barrier)
                    .env(muster.agentEnv())
                    .env("JOB", "pods" + barrier);
            List<Child> pods = jobs.start(pod, 3);
            int generation = 1;
            for (int victim : List.of(2, 0, 1)) {
                List<String> lines = awaitOneTeam(pods, generation++);
                Child.signal("KILL", Long.parseLong(lines.get(victim).replaceAll(".* pid ", "")));
            }
            awaitOneTeam(pods, generation);
            Files.createFile(lab.directory().resolve("pods" + barrier + ".stop"));
            Child.awaitSuccess(pods);
        }
    }

    private static List<String> awaitOneTeam(List<Child> pods, int generation) {
        List<String> lines = pods.stream()
                .map(pod -> pod.awaitLines("training: ", generation).get(generation - 1))
                .toList();
        assertThat(lines.stream().map(line -> line.replaceAll(" pid .*", "")).distinct())
                .hasSize(1);
        return lines;
    }

    private void formsBesideAFrozenJob(Torch torch, MusterProcess muster, String backend) {
        for (String barrier : Jobs.barriers(torch)) {
            stay(torch, muster, barrier, backend).forEach(rank -> rank.signal("STOP"));
            jobs.run(jobs.job(torch, muster, barrier, backend), 3);
        }
        assertThat(new Seen(muster).sizes()).hasSize(2 * Jobs.barriers(torch).size());
    }

    private List<Child> stay(Torch torch, MusterProcess muster, String barrier, String backend) {
        List<Child> ranks = jobs.start(jobs.job(torch, muster, barrier, backend, "--stay"), 3);
        Jobs.awaitFormed(ranks);
        return ranks;
    }
}
