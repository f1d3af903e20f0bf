package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** New processes form a group beside what is left of an old one, within one command. Their rank 0 comes last. */
class RerunsIT {
    @RegisterExtension
    static final SharedNodes nodes = new SharedNodes();

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    /** The third is the id of more than 128 ranks. */
    @TorchTest(
            only = "2.14",
            with = {"hccl 0", "nccl nccl_storekey_0", "nccl UniqueNCCLID:0", "abacus handshake"})
    void besideASurvivorTheIdIsFreshAndCountersRestart(Torch torch, String backendAndKey) {
        String[] words = backendAndKey.split(" ", -1);
        String life = "me.init('" + words[0] + "'); me.agree('%s', '" + words[1] + "')";
        String draw = "root_of(me.store).add('tickets', 1)";
        Node node = nodes.of(torch);
        Ranks old = node.ranks(lab, port, 4);
        old.run(life.formatted("old") + "; " + draw);
        old.end(0, 1, 2);

        Ranks rerun = node.ranks(lab, port, 4);
        nodes.stores().inTurn(rerun.of(1, 2, 3, 0), life.formatted("new"));

        assertThat(rerun.run(draw)).containsExactlyInAnyOrder("1", "2", "3", "4");
        old.finish(3);
        rerun.finish();
        nodes.expect(report -> report.assertRecovered("failed 4", "completed 4"));
    }

    @TorchTest(only = "2.14")
    void besideTheLoadersOfKilledRanks(Torch torch) {
        Node node = nodes.of(torch);
        Ranks old = node.ranks(lab, port, 2).form("nccl", "old");
        old.run("start_persistent_loader()");
        old.end();

        Ranks rerun = node.ranks(lab, port, 2);
        nodes.stores().inTurn(rerun.of(1, 0), "me.init('nccl'); me.agree('new')");

        rerun.finish();
        nodes.expect(report -> report.assertRecovered("failed 2", "completed 2"));
    }

    /** Each first makes the poll of TORCH_NCCL_PROPAGATE_ERROR=1. */
    @TorchTest(only = "2.14")
    void besideAFrozenNcclRun(Torch torch) {
        Node node = nodes.of(torch);
        Ranks old = node.ranks(lab, port, 3).form("nccl", "old");
        freezeAllButTheHost(old);

        Ranks rerun = node.ranks(lab, port, 3);
        nodes.stores()
                .inTurn(
                        rerun.of(1, 2, 0),
                        "me.init('nccl'); me.group.group.store.check(['remote_error:0']); me.agree('new')");

        rerun.finish();
        thawAndFinish(old);
        nodes.expectHealthy(3, 3);
    }

    @TorchTest(only = "2.14")
    void aLargerGlooJobsExtraRanksComeFirstBesideAFrozenOne(Torch torch) {
        Node node = nodes.of(torch);
        Ranks old = node.ranks(lab, port, 2).form("gloo", "old");
        freezeAllButTheHost(old);

        Ranks larger = node.ranks(lab, port, 4);
        nodes.stores().inTurn(larger.of(3, 2, 1, 0), "me.init('gloo'); me.agree('new')");

        larger.finish();
        thawAndFinish(old);
        nodes.expectHealthy(2, 4);
    }

    /** A frozen host would keep its port, as on PyTorch. */
    private static void freezeAllButTheHost(Ranks job) {
        job.finish(0);
        job.of().stream().skip(1).forEach(rank -> rank.process().signal("STOP"));
    }

    private static void thawAndFinish(Ranks job) {
        job.of().stream().skip(1).forEach(rank -> {
            rank.process().signal("CONT");
            rank.finish();
        });
    }
}
