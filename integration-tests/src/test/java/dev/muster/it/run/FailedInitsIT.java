package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Store;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** An init that fails raises what it would on PyTorch's own store, so that handlers still catch it, and says why. */
class FailedInitsIT {
    private static final String IMPATIENT = "dist.init_process_group('gloo', timeout=timedelta(seconds=1))";

    @RegisterExtension
    static final SharedNodes nodes = new SharedNodes();

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            since = "1.8",
            with = {"0", "1"})
    void aRankThatIsAloneTimesOut(Torch torch, int rank) {
        Console stock = new Console(lab.consoleCommand(torch)
                .rank(rank, 2)
                .env("MASTER_ADDR", "127.0.0.1")
                .env("MASTER_PORT", Ports.free()));
        stock.begin(IMPATIENT);
        Console alone = nodes.of(torch).rank(lab, "127.0.0.1", Ports.free(), rank, 2);

        String error = alone.fail(IMPATIENT);

        assertThat(error).startsWith(typeOf(stock.error())).contains("\nMuster: Rank " + (1 - rank) + " of 2");
        alone.finish();
        nodes.expect(report -> {
            assertThat(report.outcomes()).containsExactly("unformed 2");
            assertThat(report.kinds()).containsExactly("missing-rank");
        });
    }

    @TorchTest(only = {"2.4", "2.14"})
    void aRankWhosePeerDiesHalfWayIsCutOff(Torch torch) {
        Ranks job = nodes.of(torch).ranks(lab, Ports.free(), 2);
        job.begin("me.init('gloo')", 0);
        job.run("store = next(dist.rendezvous('env://'))[0]; store.get('default_pg/0//cpu//0/0')", 1);

        job.end(1);

        String type = typeOf(errorWhenTheStoreGoes(torch));
        long pid = job.rank(1).process().pid();
        assertThat(job.rank(0).error()).startsWith(type).contains("\nMuster: Rank 1 (", "pid " + pid);
        job.finish(0);
        nodes.expect(report -> {
            assertThat(report.outcomes()).containsExactly("failed 2");
            assertThat(report.runs().get(0).firstFailure().pid()).isEqualTo(pid);
            assertThat(report.kinds()).containsExactly("lost-worker");
        });
    }

    private String errorWhenTheStoreGoes(Torch torch) {
        Store stock = lab.stockStore(torch);
        Command console = lab.consoleCommand(torch).env(stock.agentEnv());
        Ranks job = new Ranks(console, 2);
        job.begin("me.init('gloo')", 0);
        String prefix = torch.atLeast("2.6") ? "" : "/worker/attempt_0/";
        job.run("connect().get('" + prefix + "default_pg/0//cpu//0/0')", 1);
        stock.process().kill();
        return job.rank(0).error();
    }

    private static String typeOf(String error) {
        return error.substring(0, error.indexOf(':') + 1);
    }
}
