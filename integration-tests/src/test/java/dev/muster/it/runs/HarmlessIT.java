package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Jobs that work on PyTorch's own store: each must succeed as one run, with nobody fenced. */
class HarmlessIT {
    @RegisterExtension
    final Lab lab = new Lab();

    private final Jobs jobs = new Jobs(lab);

    @Execution(CONCURRENT)
    @TorchTest(with = {"late_rank gloo", "late_rank nccl", "gloo_subgroups", "groups_under_a_prefix", "lookalike_keys"})
    void isUnharmed(Torch torch, String job) {
        assertUnharmed(torch, 3, job);
    }

    @Execution(CONCURRENT)
    @TorchTest
    void subgroupNamesAndPairsMayBeUsedTwice(Torch torch) {
        assertUnharmed(torch, 4, "nccl_names_used_twice");
    }

    @Execution(CONCURRENT)
    @TorchTest(since = "2.8")
    void glooMayConnectLazily(Torch torch) {
        assertUnharmed(torch, 3, "lazy_gloo");
    }

    @Execution(CONCURRENT)
    @TorchTest(with = {"gloo", "nccl"})
    void ranksMayShareAnAddressAndAPid(Torch torch, String backend) {
        List<String> asUser = Requires.isRoot() ? List.of() : List.of("--user");
        Command trial = lab.command(Requires.program("unshare"), asUser, "--pid", "true");
        Requires.that(trial.run().status() == 0, "the right to make PID namespaces");
        assertUnharmed(torch, 3, "shared_pid " + backend);
    }

    @Execution(CONCURRENT)
    @TorchTest(with = {"unknown", "3"})
    void rpcWorksBesideAGroup(Torch torch, String worldSize) {
        Object[] flags = worldSize.equals("unknown") ? new Object[0] : new Object[] {"--world-size", worldSize};
        assertUnharmed(torch, 3, "rpc_beside_a_group", flags);
    }

    @Execution(CONCURRENT)
    @TorchTest(since = "1.13")
    void dynamicRpcRanksComeAndGo(Torch torch) {
        MusterProcess muster = lab.muster().start();
        for (int run = 0; run < 2; run++) {
            jobs.run(harmless(torch, muster, "0", "dynamic_rpc"), 3);
            new Seen(muster).assertEndedCleanly();
        }
    }

    @Execution(CONCURRENT)
    @TorchTest
    void theOthersGoOnUsingTheStoreAfterRankZeroHasFinished(Torch torch) {
        MusterProcess muster = lab.muster().start();
        List<Child> ranks = jobs.start(harmless(torch, muster, "0", "rank_zero_finishes_first"), 3);
        ranks.get(0).awaitSuccess();
        eventually().until(() -> muster.log().contains("a worker left"));
        ranks.subList(1, 3).forEach(rank -> rank.send("rank 0 is gone"));
        Child.awaitSuccess(ranks);
        new Seen(muster).assertEndedCleanly();
    }

    @Execution(CONCURRENT)
    @TorchTest
    void aGlooRankThatCrashesBeforeAnyExchangeIsReplaced(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Command job = jobs.job(torch, muster, "0", "gloo");
        // It keeps the run, and with it any key that the crashed rank might leave.
        Console early = new Console(lab.consoleCommand(torch));
        early.run("store = connect(%d, world_size=3)".formatted(muster.port()));
        Child crashing = job.rank(2, 3).start();
        new Seen(muster).awaitWaiters(1);
        crashing.kill();
        new Seen(muster).awaitConnections(1);
        jobs.run(job, 3);
        assertThat(new Seen(muster).runs()).hasSize(1);
    }

    @Execution(CONCURRENT)
    @TorchTest(since = "2.1")
    void soIsARankOfNcclsPatternWhileItsPeerWaits(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Command job = jobs.job(torch, muster, "0", "nccl");
        Child waiting = job.rank(1, 3).start();
        Child crashing = job.rank(2, 3).start();
        new Seen(muster).awaitWaiters(2);
        crashing.kill();
        Child.awaitSuccess(
                List.of(waiting, job.rank(2, 3).start(), job.rank(0, 3).start()));
        new Seen(muster).assertEndedCleanly();
        assertThat(new Seen(muster).runs()).hasSize(1);
    }

    @Execution(CONCURRENT)
    @TorchTest
    void aPlainClientFindsItsKeyLaterAndAKeptPrefixOutlivesJobs(Torch torch) {
        MusterProcess muster = lab.muster("--keep-prefix", "saved/").start();
        Console client = lab.console(torch);
        String store = "connect(%d)".formatted(muster.port());
        client.run(store + ".add('plain', 1); " + store + ".add('saved/step', 5)");
        new Seen(muster).awaitConnections(0);
        assertThat(client.run(store + ".get('plain')")).isEqualTo("b'1'");

        jobs.run(jobs.job(torch, muster, "0", "gloo"), 2);
        new Seen(muster).awaitConnections(0);
        assertThat(client.run(store + ".add('plain', 0), " + store + ".add('saved/step', 0)"))
                .isEqualTo("(0, 5)");
    }

    @Execution(CONCURRENT)
    @TorchTest
    void withRunsOffAJobStillRunsTwice(Torch torch) {
        MusterProcess muster = lab.muster("--runs", "off").start();
        for (int run = 0; run < 2; run++) {
            jobs.run(jobs.job(torch, muster, "1", "gloo"), 3);
            new Seen(muster).assertEndedCleanly();
        }
        assertThat(new Seen(muster).runs()).isEmpty();
    }

    private void assertUnharmed(Torch torch, int ranks, String job, Object... flags) {
        MusterProcess muster = lab.muster(flags).start();
        jobs.run(harmless(torch, muster, "0", job), ranks);
        new Seen(muster).assertEndedCleanly();
        assertThat(new Seen(muster).runs()).hasSize(1);
    }

    private Command harmless(Torch torch, MusterProcess muster, String barrier, String job) {
        Command script = lab.python(torch, "runs/harmless.py", List.of(job.split(" ", -1)));
        return jobs.named(script.env(muster.agentEnv()).env("TP_SOCKET_IFNAME", "lo"), barrier);
    }
}
