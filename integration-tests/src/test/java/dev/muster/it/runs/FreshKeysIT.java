package dev.muster.it.runs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Less usual ways to form a group again, none of which may read what the last one left. NCCL is played by its keys. */
class FreshKeysIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aReinitWhoseFirstCommunicatorIsASubgroupsGetsAFreshId(Torch torch) {
        String life =
                "me.init('nccl'); me.new_group([0, 1]); rank() < 2 and me.agree_in_subgroup(life); me.agree(life)";
        Venue venue = muster(torch, "--world-size", 4);
        Ranks job = venue.ranks(4);
        job.run("life = 'old'; " + life);
        job.run("life = 'new'; me.destroy(keep=True)");

        job.begin(life, 1);
        venue.awaitAhead(job.of(1));
        job.begin(life, 0, 2, 3);

        job.values();
        venue.assertRunsWithNobodyFenced(2);
    }

    /** The poll of TORCH_NCCL_PROPAGATE_ERROR=1. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void ranksThatHaveOnlyPolledForErrorsFollowTheirRankZeroOutOfAFrozenRun(Torch torch) {
        Venue venue = muster(torch);
        venue.ranks(3).form("nccl", "old").freeze();
        Ranks job = venue.ranks(3);
        job.run("me.init('nccl'); me.store.check(['cuda//remote_error:0'])");

        job.run("me.agree('new')", 0);
        job.run("me.agree('new')", 1, 2);

        venue.assertRunsWithNobodyFenced(2);
    }

    /** TORCH_DISTRIBUTED_DEBUG=DETAIL puts a real gloo group beside NCCL's. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void theDebugWrappersGroupGetsFreshAddresses(Torch torch) {
        String life =
                "me.init('nccl'); me.group.wrapper = gloo_on(dist.PrefixStore('cuda//pg_wrapper:0', me.store), 2)";
        Venue venue = muster(torch);
        Ranks job = venue.ranks(2);
        job.run(life + "; me.agree('old'); me.destroy(keep=True)");

        job.begin(life + "; me.agree('new')", 1);
        venue.awaitAhead(job.of(1));
        job.begin(life + "; me.agree('new')", 0);

        job.values();
        venue.assertRunsWithNobodyFenced(2);
    }

    @Execution(CONCURRENT)
    @TorchTest(only = {"1.9", "2.0", "2.1"})
    void aSequenceNumberThatIsSetBeforeTheInitBarrierReachesThePeers(Torch torch) {
        Venue venue = muster(torch);
        Ranks job = new Ranks(venue.console().env("TORCH_DIST_INIT_BARRIER", 1), 2).form("nccl 2.0", "old");

        job.begin("me.destroy(keep=True); me.init('nccl 2.0'); me.agree('new')", 0);
        venue.awaitAhead(job.of(0));
        job.begin("me.destroy(); me.init('nccl 2.0'); me.agree('new')", 1);

        job.values();
        venue.assertRunsWithNobodyFenced(2);
    }

    /** No connection closes, so without the size the new rank 1 looks like a slow third rank of the old job. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void theWorldSizeSetsANewJobApartFromTheLoadersOfAKilledOne(Torch torch) {
        Venue venue = muster(torch, "--world-size", 2);
        Ranks old = venue.ranks(2).form("nccl", "old");
        old.run("start_persistent_loader()");
        old.end();
        Ranks job = venue.ranks(2);

        job.begin("me.init('nccl'); me.agree('new')", 1);
        venue.awaitAhead(job.of(1));
        job.begin("me.init('nccl'); me.agree('new')", 0);

        job.values();
        venue.assertRunsWithNobodyFenced(2);
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aKeptPrefixThatCoversGroupKeysKeepsOnlyTheApplications(Torch torch) {
        Venue venue = muster(torch, "--keep-prefix", "default");
        for (String launch : List.of("1", "2")) {
            Ranks job = venue.ranks(2);
            job.begin("me.init('gloo'); me.agree('kept')", 1);
            venue.awaitAhead(job.of(1));
            job.begin("me.init('gloo'); me.agree('kept')", 0);
            job.values();

            assertThat(job.rank(0).run("connect().add('default_launches', 1)")).isEqualTo(launch);

            job.end();
            venue.onMuster(seen -> {
                seen.awaitConnections(0);
                assertThat(seen.store().get("keys").asInt()).isOne();
            });
        }
        venue.assertRunsWithNobodyFenced(2);
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aBarrierThatWasParkedBeforeAResetIsReleasedAsAWaitIs(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Ranks clients = Venue.on(muster, lab, torch).ranks(4);
        clients.begin("connect().wait(['open'])", 0);
        clients.begin("connect().barrier('gate', 2)", 1);
        new Seen(muster).awaitWaiters(2);

        assertThat(muster.post("/api/v1/stores/default/reset").status()).isEqualTo(200);
        clients.run("store = connect(); store.barrier('gate', 2); put(store, 'open', '1')", 2, 3);

        assertThat(clients.values(0, 1)).containsOnly("None");
    }

    private Venue muster(Torch torch, Object... flags) {
        return Venue.on(lab.muster(flags).start(), lab, torch);
    }
}
