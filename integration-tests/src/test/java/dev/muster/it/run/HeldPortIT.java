package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.SharedHosts.Way;
import dev.muster.it.support.Child;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The port of a rendezvous is held when, and only when, PyTorch would hold it. */
class HeldPortIT {
    private static final String RENDEZVOUS = "store, _, _ = next(dist.rendezvous('env://'))";

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = HOSTS.port();

    @TorchTest(
            usually = {"1.9", "2.4", "2.14"},
            with = {"BARE", "WRAPPED"},
            differs = true)
    void aRankCanWaitForItToOpen(Torch torch, Way way) {
        List<Console> ranks = ranks(HOSTS.on(0, torch, way));

        ranks.get(1).begin("ports.await_open(%d); me.init('gloo'); me.agree('open')".formatted(port));
        ranks.get(0).run("me.init('gloo'); me.agree('open')");

        ranks.get(1).value();
        ranks.forEach(Console::finish);
    }

    @TorchTest(
            usually = {"1.9", "2.4", "2.14"},
            with = {"BARE", "WRAPPED"},
            differs = true)
    void itIsFreeAtOnceAfterADestroyAndAfterTheHostsExit(Torch torch, Way way) {
        List<Console> ranks = ranks(HOSTS.on(0, torch, way));
        Console outsider = HOSTS.bare(0, torch).console(lab);
        String binds = "ports.binds(%d)".formatted(port);

        form(ranks);
        assertThat(outsider.run(binds)).isEqualTo("False");
        ranks.get(1).run("me.destroy()");
        assertThat(ranks.get(0).run("me.destroy() or " + binds)).isEqualTo("True");

        form(ranks);
        assertThat(outsider.run(binds)).isEqualTo("False");
        ranks.get(0).finish();
        assertThat(outsider.run(binds)).isEqualTo("True");
        ranks.get(1).finish();
    }

    @TorchTest(
            usually = {"1.9", "2.4", "2.14"},
            with = {"BARE", "WRAPPED"},
            differs = true)
    void aPlainClientCountsSharesTheKeysAndGoesWithTheHost(Torch torch, Way way) {
        Console host = HOSTS.on(0, torch, way).rank(lab, "localhost", port, 0, 2);
        Console client = HOSTS.bare(1, torch).console(lab);

        host.begin(RENDEZVOUS);
        client.run("ports.await_open(%d, 'node0')".formatted(port));
        assertThat(host.isBusy()).as("the host waits for its second member").isTrue();
        client.run("store = dist.TCPStore('node0', %d, 2, False, TIMEOUT)".formatted(port));
        host.value();

        host.run("store.set('question', 'six times seven')");
        assertThat(client.run("store.get('question')")).isEqualTo("b'six times seven'");
        client.run("store.add('answer', 40)");
        assertThat(host.run("store.add('answer', 2)")).isEqualTo("42");

        client.begin("store.get('never')");
        host.process().kill();
        assertThat(client.error()).containsPattern("(?i)connection|broken pipe");
    }

    @TorchTest(
            usually = {"1.9", "2.4", "2.14"},
            with = {"BARE", "WRAPPED"},
            differs = true)
    void workersReadWhatTheirLauncherLeftInItsOwnStoreThere(Torch torch, Way way) {
        Machine machine = HOSTS.on(0, torch, way);
        Console launcher = machine.console(lab);
        launcher.run("store = dist.TCPStore('localhost', %d, 1, True, TIMEOUT)".formatted(port));
        launcher.run("put(store, 'plan', 'train')");
        List<Console> workers = ranks(machine);

        for (Console worker : workers) {
            worker.run("os.environ.update(TORCHELASTIC_USE_AGENT_STORE='True', TORCHELASTIC_RESTART_COUNT='0')");
        }
        form(workers);

        for (Console worker : workers) {
            assertThat(worker.run("connect().get('plan')")).isEqualTo("b'train'");
        }
        workers.forEach(Console::finish);
        launcher.finish();
    }

    @TorchTest(
            usually = {"1.9", "2.4", "2.14"},
            differs = true)
    void aStrangerThereGivesPyTorchsErrorAndIsNamed(Torch torch) {
        Child stranger = stranger();
        String init = "dist.init_process_group('gloo')";

        String bare = HOSTS.bare(0, torch).rank(lab, "localhost", port, 0, 2).fail(init);
        String wrapped =
                HOSTS.wrapped(0, torch).rank(lab, "localhost", port, 0, 2).fail(init);

        assertThat(bare).containsIgnoringCase("address already in use");
        assertThat(wrapped)
                .startsWith(bare + "\nMuster: port %d is held by pid %d (".formatted(port, stranger.pid()))
                .endsWith("stranger.py " + port + ")");
    }

    @TorchTest(
            usually = {"1.9", "2.4", "2.14"},
            differs = true)
    void aWorldThatOneCallStartsFormsDespiteAStranger(Torch torch) {
        Machine machine = HOSTS.wrapped(0, torch);
        stranger();

        Child.awaitSuccess(List.of(
                machine.python(lab, "run/tutorial.py", port, "fork", 1).start(),
                machine.torchrun(lab, "--nproc_per_node=2", "--master_port", port)
                        .args(Machine.script("run/summing_worker.py"))
                        .start()));
        Console alone = machine.rank(lab, "localhost", port, 0, 1);
        form(List.of(alone));
        alone.finish();
    }

    private Child stranger() {
        Child stranger = lab.command("python3", "-IS", Machine.script("run/stranger.py"), port)
                .on(HOSTS.host(0))
                .start();
        stranger.awaitLine("listening");
        return stranger;
    }

    private List<Console> ranks(Machine machine) {
        return List.of(machine.rank(lab, "localhost", port, 0, 2), machine.rank(lab, "localhost", port, 1, 2));
    }

    private static void form(List<Console> ranks) {
        ranks.forEach(rank -> rank.begin("me.init('gloo'); me.agree('held')"));
        ranks.forEach(Console::value);
    }
}
