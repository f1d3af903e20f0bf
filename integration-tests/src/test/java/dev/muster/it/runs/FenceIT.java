package dev.muster.it.runs;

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
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Workers that can no longer succeed get an error. Their own timeout is ten minutes, far beyond a test's patience. */
class FenceIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final Jobs jobs = new Jobs(lab);

    private static final String CONNECTION_CLOSED = "Connection reset by peer|[Ff]ailed to recv|Broken pipe";

    @Execution(CONCURRENT)
    @TorchTest
    void aRankThatDiesWhileTheGroupFormsFailsTheOthers(Torch torch) {
        MusterProcess muster = lab.muster().start();
        for (String barrier : Jobs.barriers(torch)) {
            List<Child> early = start(jobs.job(torch, muster, barrier, "gloo"), 0, 1, 2);
            new Seen(muster).awaitWaiters(3, 3);
            early.get(1).kill();
            assertFenced(early.get(0), early.get(2));
        }
        assertThat(muster.log()).containsPattern("run 1 disconnected rank");
        jobs.run(jobs.job(torch, muster, "0", "gloo"), 4);
    }

    @Execution(CONCURRENT)
    @TorchTest
    void soDoesOneThatDiesAtTheInitBarrierOfNcclsPattern(Torch torch) {
        MusterProcess muster = lab.muster().start();
        List<Child> early = start(jobs.job(torch, muster, "1", "nccl"), 0, 1, 2);
        new Seen(muster).awaitWaiters(3);
        early.get(0).kill();
        for (Child survivor : early.subList(1, 3)) {
            assertThat(survivor.awaitExit()).isNotZero();
        }
        assertThat(new Seen(muster).runs().get(0).get("fenced").asInt()).isEqualTo(2);
    }

    @Execution(CONCURRENT)
    @TorchTest
    void ofTwoNodesThatClaimTheSameRanksTheEarlierFailsAndTheLaterCanGoOn(Torch torch) {
        MusterProcess muster = lab.muster().start();
        for (String barrier : Jobs.barriers(torch)) {
            List<Child> earlier = start(jobs.job(torch, muster, barrier, "gloo"), 0, 1);
            new Seen(muster).awaitWaiters(2, 2);
            Command job = jobs.job(torch, muster, barrier, "gloo");
            List<Child> later = new ArrayList<>(start(job, 1, 0));
            assertFenced(earlier.get(0), earlier.get(1));
            later.addAll(start(job, 2, 3));
            Child.awaitSuccess(later);
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(since = "2.1")
    void aSeatThatStaysEmptyForTheRejoinGraceFailsTheOthers(Torch torch) {
        MusterProcess muster = lab.muster("--rejoin-grace", "200ms").start();
        List<Child> waiting = start(jobs.job(torch, muster, "0", "nccl"), 1, 2);
        new Seen(muster).awaitWaiters(2);
        waiting.get(0).kill();
        assertFenced(waiting.get(1));
        assertThat(muster.log()).contains("closed (seat-empty)");
    }

    private static List<Child> start(Command job, int... ranks) {
        return IntStream.of(ranks).mapToObj(rank -> job.rank(rank, 4).start()).toList();
    }

    private static void assertFenced(Child... workers) {
        for (Child worker : workers) {
            assertThat(worker.awaitExit()).isNotZero();
            assertThat(worker.output()).containsPattern(CONNECTION_CLOSED);
        }
    }
}
