package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A program's own keys live exactly as long as PyTorch's server would have. */
class ApplicationKeysIT {
    @RegisterExtension
    static final SharedNodes nodes = new SharedNodes();

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    @TorchTest(only = "2.14")
    void theyGoWithRankZeroThoughAMonitorStays(Torch torch) {
        Node node = nodes.of(torch);
        String draw = "root_of(me.store).add('tickets', 1)";
        Ranks first = node.ranks(lab, port, 2);
        first.run("me.init('nccl'); " + draw);
        Console monitor = node.console(lab, "127.0.0.1", port);
        monitor.run("store = connect()");
        assertThat(monitor.run("store.get('tickets')")).isEqualTo("b'2'");
        first.finish();

        Ranks second = node.ranks(lab, port, 2);
        second.run("me.init('nccl')");

        assertThat(second.run(draw)).containsExactlyInAnyOrder("1", "2");
        second.finish();
        nodes.expectHealthy(2, 2);
    }

    @TorchTest(
            only = "2.14",
            with = {"epoch", "word//name"})
    void theyOutliveAReinitOnlyIfRankZeroKeepsItsStore(Torch torch, String key) {
        String count = "me.store.add('%s', 1)".formatted(key);
        Ranks job = nodes.of(torch).ranks(lab, port, 2).form("gloo", "first");
        assertThat(job.run(count)).containsExactlyInAnyOrder("1", "2");

        job.run("me.destroy(keep=True)");
        assertThat(job.form("gloo", "second").run(count)).containsExactlyInAnyOrder("3", "4");

        job.run("me.destroy(); me.kept.clear()");
        assertThat(job.form("gloo", "third").run(count)).containsExactlyInAnyOrder("1", "2");
        job.finish();
        nodes.expectHealthy(2, 2, 2);
    }

    @TorchTest(only = "2.14")
    void theyOutliveARestartAsTorchrunHoldsTheStore(Torch torch) {
        String output = nodes.of(torch)
                .own(lab.torchrun(torch, "--nproc_per_node=2", "--max_restarts=1", "--monitor_interval=0.1"))
                .args("--start_method=fork", "--run_path", Project.PYTHON.resolve("run/counting_worker.py"))
                .start()
                .awaitSuccess();

        assertThat(output).contains("the store has counted 2 attempts");
        nodes.expect(report -> report.assertRecovered("failed 2", "completed 2"));
    }

    @TorchTest(only = "2.14")
    void theyStaySharedWhileADriverOutlivesItsChildren(Torch torch) {
        Node node = nodes.of(torch);
        Console driver = node.console(lab, "127.0.0.1", port);
        driver.run("os.environ['DRIVER_HOSTS'] = '1'; store = drivers_store(); store.add('launched', 1)");
        Ranks children = node.ranks(lab, port, 2);
        children.run("os.environ['TORCHELASTIC_USE_AGENT_STORE'] = 'True'");
        children.form("gloo", "children");
        assertThat(children.run("connect().add('launched', 1)")).containsExactlyInAnyOrder("2", "3");
        children.finish();

        driver.run("put(store, 'task', 'next')");

        Console newcomer = node.console(lab, "127.0.0.1", port);
        assertThat(newcomer.run("connect().get('task')")).isEqualTo("b'next'");
        assertThat(newcomer.run("connect().add('launched', 1)")).isEqualTo("4");
        nodes.expectHealthy(2);
    }

    @TorchTest(only = "2.14")
    void aLoaderSeesThemAfterAPeerHasFinished(Torch torch) {
        String load = "in_loader(lambda: me.store.clone().add('batches', 1))";
        Ranks job = nodes.of(torch).ranks(lab, port, 2).form("gloo", "loaders");
        assertThat(job.rank(0).run(load)).isEqualTo("'1'");

        job.finish(1);

        assertThat(job.rank(0).run(load)).isEqualTo("'2'");
        job.finish(0);
        nodes.expectHealthy(2);
    }

    /** The store comes from env://, as that of a library does which then passes it on. */
    @TorchTest(
            only = {"2.1", "2.14"},
            differs = true)
    void thoseThatLookLikePyTorchsOutliveAnInitAndTheirWriter(Torch torch) {
        Node node = nodes.of(torch);
        Ranks job = node.ranks(lab, port, 2);
        job.run("store = next(dist.rendezvous('env://'))[0]; put(store, f'0/{rank()}', f'from {rank()}')");
        Console client = node.console(lab, "127.0.0.1", port);
        client.run("put(connect(), 'logs/torchelastic/path', 'here')");
        client.process().kill();

        job.run("me.init('gloo', store); me.agree('lookalikes')");

        assertThat(job.run("store.get(f'0/{1 - rank()}')")).containsExactly("b'from 1'", "b'from 0'");
        assertThat(job.run("store.get('logs/torchelastic/path')")).containsOnly("b'here'");
        job.finish();
        nodes.expectHealthy(2);
    }
}
