package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Processes that form their group again, in the ways that the wire alone cannot tell from something else. */
class ReinitsIT {
    private static final String LIFE_ON_A_GIVEN_STORE = "me.destroy(keep=True); me.init('xccl', store);"
            + " me.new_group([1, 2]); me.agree_in_subgroup('new'); me.agree('new')";

    @RegisterExtension
    static final SharedNodes nodes = new SharedNodes();

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            only = {"2.4", "2.14"},
            with = {"0", "1"},
            differs = true)
    void onAnotherBackendWithOneRankAhead(Torch torch, int ahead) {
        Ranks job = ranks(torch, 2).form("nccl", "first");

        job.run("me.destroy(keep=True)", ahead);
        job.run("me.destroy()", 1 - ahead);
        inTurn(job, "me.init('gloo'); me.agree('second')", ahead, 1 - ahead);

        job.finish();
        nodes.expectHealthy(2, 2);
    }

    /** Rank 0 keeps PyTorch's server on the port, so both groups use that, and are only watched. */
    @TorchTest(
            only = {"2.4", "2.14"},
            differs = true)
    void throughEnvAfterAStoreOfItsOwnOnThatPort(Torch torch) {
        Ranks job = ranks(torch, 2);
        job.run("me.init('gloo', own_store()); me.agree('first')");

        job.run("me.destroy(keep=rank() == 0); me.init('gloo'); me.agree('second')");

        job.finish();
        nodes.expectHealthy(2, 2);
    }

    @TorchTest(
            only = {"2.1", "2.4", "2.14"},
            differs = true)
    void underNcclWithTheOldGroupKeptAndRankZeroBehind(Torch torch) {
        Ranks job = ranks(torch, 2).form("nccl", "old");

        inTurn(job, "me.destroy(keep=True); me.init('nccl'); me.agree('new')", 1, 0);

        job.finish();
        nodes.expectHealthy(2, 2);
    }

    @TorchTest(
            only = {"2.4", "2.14"},
            differs = true)
    void beforeTheLastRankHasComeForTheFirstTime(Torch torch) {
        Ranks job = ranks(torch, 3);

        inTurn(job, "me.init('nccl'); me.destroy(keep=True); me.init('nccl'); me.agree('second')", 0, 1, 2);

        job.finish();
        nodes.expectHealthy(3, 3);
    }

    @TorchTest(only = "2.14")
    void withASubgroupsCommunicatorFirst(Torch torch) {
        String life = "me.init('nccl'); me.new_group([0, 1]); me.agree_in_subgroup(life); me.agree(life)";
        Ranks job = ranks(torch, 4);
        job.run("life = 'old'; " + life);

        inTurn(job, "life = 'new'; me.destroy(keep=True); " + life, 1, 2, 3, 0);

        job.finish();
        nodes.expectHealthy(4, 4);
    }

    /** TORCH_DISTRIBUTED_DEBUG=DETAIL puts a real gloo group beside NCCL's. */
    @TorchTest(only = "2.14")
    void withTheDebugWrappersGroup(Torch torch) {
        String life =
                "me.init('nccl'); me.group.wrapper = gloo_on(dist.PrefixStore('pg_wrapper:0', me.group.group.store), 2)";
        Ranks job = ranks(torch, 2);
        job.run(life + "; me.agree('old')");

        inTurn(job, "me.destroy(keep=True); " + life + "; me.agree('new')", 1, 0);

        job.finish();
        nodes.expectHealthy(2, 2);
    }

    /** Up to 2.0, NCCL shares it before the init barrier. */
    @TorchTest(
            only = {"1.13", "2.0"},
            with = {"0", "1"},
            differs = true)
    void withANewSequenceNumber(Torch torch, int ahead) {
        Ranks job = ranks(torch, 2).form("nccl", "old");

        inTurn(
                job,
                "os.environ['SEQUENCE'] = '8'; me.destroy(keep=True); me.init('nccl'); me.agree('new')",
                ahead,
                1 - ahead);

        job.finish();
        nodes.expectHealthy(2, 2);
    }

    /** The second group keeps the store that it was given, and is a run that is only watched. */
    @TorchTest(only = "2.14")
    void onAClone(Torch torch) {
        Ranks job = ranks(torch, 3).form("nccl", "old");

        inTurn(job, "store = root_of(me.store).clone(); " + LIFE_ON_A_GIVEN_STORE, 2, 1, 0);

        job.finish();
        nodes.expectHealthy(3, 3);
    }

    /** Such a store is a plain client of the port, so nothing shows which rank waits in it. */
    @TorchTest(only = "2.14")
    void onAStoreWithNoWorldSize(Torch torch) {
        Ranks job = ranks(torch, 3).form("nccl", "old");

        job.run("store = connect(); " + LIFE_ON_A_GIVEN_STORE, 2, 1, 0);

        job.finish();
        nodes.expectHealthy(3, 3);
    }

    @TorchTest(only = "2.14")
    void fromOneLazyBackendToAnotherAndBack(Torch torch) {
        Ranks job = ranks(torch, 3).form("nccl", "first");

        inTurn(job, "me.destroy(keep=True); me.init('xccl'); me.agree('second')", 2, 0, 1);
        inTurn(job, "me.destroy(keep=True); me.init('nccl'); me.agree('third')", 1, 2, 0);

        job.finish();
        nodes.expectHealthy(3, 3, 3);
    }

    /** Before 2.5 a client sends no pid, so the rank that stays looks like a leftover of a crash. */
    @TorchTest(
            only = {"2.4", "2.14"},
            differs = true)
    void bySomeRanksWhileAnotherKeepsTheOldGroup(Torch torch) {
        Ranks job = ranks(torch, 3).form("gloo", "all");
        job.run("start_persistent_loader()", 1);

        job.run("me.destroy(keep=True); os.environ['WORLD_SIZE'] = '2'; me.init('gloo'); me.agree('some')", 0, 1);

        assertThat(nodes.stores().findings()).isEmpty();
        job.finish();
        nodes.expectHealthy(3, 2);
    }

    @TorchTest(only = "2.4")
    void whileARankLagsBeyondTheStallTime(Torch torch) {
        Node node = new Node(lab, torch, Host.LOCAL, "--stall-after=1s");
        Ranks job = node.ranks(lab, Ports.free(), 2).form("gloo", "old");
        String again = "me.destroy(); me.init('gloo'); me.agree('new')";

        job.begin(again, 0);
        node.agent().process().awaitLine("missing-rank");
        job.run(again, 1);

        job.values(0);
        job.finish();
        Report report = node.end();
        assertThat(report.outcomes()).containsExactly("completed 2", "completed 2");
        assertThat(report.kinds()).doesNotContain("stale-worker", "lost-worker");
    }

    private Ranks ranks(Torch torch, int worldSize) {
        return nodes.of(torch).ranks(lab, Ports.free(), worldSize);
    }

    private static void inTurn(Ranks job, String code, int... order) {
        nodes.stores().inTurn(job.of(order), code);
    }
}
