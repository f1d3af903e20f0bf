package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Nothing that the hook does raises into, crashes or blocks a rank. */
class UnharmedRanksIT {
    @RegisterExtension
    static final SharedNodes NODES = new SharedNodes();

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(before = "2.4")
    void theWatcherIsStillDuringCallsThatAllocateWithoutTheGil(Torch torch) {
        Console rank = loneRank(torch);

        assertThat(rank.run("read_in_a_loop()")).isEqualTo("0");

        rank.finish();
        NODES.expectHealthy(1);
    }

    /** Linux refuses a process that has a second thread. */
    @TorchTest(
            only = "2.14",
            with = {"os.unshare", "ctypes.CDLL(None).unshare"})
    void aScriptMayEnterAUserNamespaceAfterItHasImportedPyTorch(Torch torch, String unshare) {
        Requires.that(
                lab.command(Requires.program("unshare"), "--user", "true").run().status() == 0,
                "the right to make user namespaces");
        String script = "import ctypes, os, torch.distributed; print('refused:', bool(%s(os.CLONE_NEWUSER)))"
                .formatted(unshare);
        Command bare = lab.command(torch.python(), "-c", script).env("OMP_NUM_THREADS", 1);
        assertThat(bare.start().awaitSuccess()).contains("refused: False");

        assertThat(Agent.start(lab, bare).process().awaitSuccess()).contains("refused: False");
    }

    @TorchTest(before = "2.4")
    void aGetOfAMissingKeyFailsAsOnPyTorch(Torch torch) {
        String get = "store.set_timeout(timedelta(milliseconds=100)); store.get('missing')";
        Console bare = lab.console(torch);
        bare.run("store = dist.TCPStore('127.0.0.1', %d, 1, True)".formatted(Ports.free()));
        Console rank = loneRank(torch);
        rank.run("store = connect(int(os.environ['MASTER_PORT']))");

        assertThat(rank.fail(get)).isEqualTo(bare.fail(get));
        rank.finish();
    }

    /** Later clients take a lock, which the wait would hold. */
    @TorchTest(before = "2.0")
    void aThreadIsWokenByASetOnTheSameStore(Torch torch) {
        Console rank = loneRank(torch);
        rank.run("store = dist.PrefixStore('mine', dist.distributed_c10d._get_default_store()); read = []");
        rank.run("waiter = threading.Thread(target=lambda: read.append(store.get('key'))); waiter.start()");
        eventually("the thread waits")
                .until(() -> NODES.stores().waits(rank.process().pid()));

        rank.run("store.set('other', 'no'); store.set('key', 'yes'); waiter.join()");

        assertThat(rank.run("read")).isEqualTo("[b'yes']");
        rank.finish();
        NODES.expectHealthy(1);
    }

    @TorchTest(usually = {"2.1", "2.14"})
    void theCollectorStaysAsTheProgramSetsIt(Torch torch) {
        Console rank = loneRank(torch);

        assertThat(rank.run("switch_the_collector()")).isEqualTo("0");

        rank.finish();
        NODES.expectHealthy(1);
    }

    /** This release runs on Python 3.11, which such a collection can deadlock. */
    @TorchTest(only = "2.1")
    void noCollectionCanStartWhileTheFramesAreRead(Torch torch) {
        Console process = console(torch);

        assertThat(Integer.parseInt(process.run("least_room_before_a_collection()")))
                .isGreaterThan(32);
    }

    @TorchTest(usually = {"1.9", "2.14"})
    void aRankDestroysItsGroupAndEndsWhileItsAgentIsFrozen(Torch torch) {
        Node node = NODES.of(torch);
        Console rank = loneRank(torch);

        node.agent().process().signal("STOP");
        try {
            rank.run("dist.destroy_process_group()");
            rank.finish();
        } finally {
            node.agent().process().signal("CONT");
        }

        NODES.expectHealthy(1);
    }

    @Test
    void manyRanksEndWhileTheirAgentIsFrozenAndNoneIsBlamed() {
        Node node = new Node(lab, Torch.newest(), Host.LOCAL);
        Ranks job = node.ranks(lab, Ports.free(), 8).form("gloo", "frozen");

        node.agent().process().signal("STOP");
        try {
            job.finish();
        } finally {
            node.agent().process().signal("CONT");
        }

        node.end().assertHealthy(8);
    }

    @TorchTest(usually = {"1.9", "2.1", "2.14"})
    void aClientWithoutAHostFailsInPyTorchsWords(Torch torch) {
        String connect = "connect(%d, timeout=1.0)".formatted(Ports.free());
        Console bare = lab.console(torch);
        bare.begin(connect);

        String error = console(torch).fail(connect);

        assertThat(error.lines().findFirst()).contains(bare.error());
    }

    /** Python then ends any process that takes memory without the GIL. PyTorch 1.9's own torchrun does that. */
    @TorchTest(since = "1.10", usually = "2.1")
    void torchrunsWorkersPassPythonsCheckOfItsHeap(Torch torch) {
        Command torchrun = lab.torchrun(
                        torch,
                        "--nproc_per_node=2",
                        "--master_port=" + Ports.free(),
                        "--start_method=fork",
                        "--run_path",
                        Project.PYTHON.resolve("run/safe_worker.py"))
                .env("PYTHONMALLOC", "debug");

        Agent.start(lab, torchrun).report().assertHealthy(2);
    }

    /** It needs the Python for which scripts/test-tools fetches gevent. */
    @TorchTest(only = "2.14")
    void geventDisabledSocketsAndACleanedFolderChangeNothing(Torch torch) {
        Path packages = Project.CACHE.resolve("tools/pytest/lib/python3.13/site-packages");
        Requires.that(packages.resolve("gevent").toFile().exists(), "the pytest and gevent of scripts/test-tools");
        Command rank = lab.python(torch, "run/patched_rank.py", Ports.free())
                .env("PYTHONPATH", packages)
                .in(lab.directory());

        Agent agent = Agent.start(lab, rank);

        agent.report().assertHealthy(1, 1);
        assertThat(agent.lines()).noneMatch(line -> line.contains("watched"));
    }

    /** From 2.5 a launcher without Muster keeps its first round's address, and publishes none again. */
    @TorchTest(
            since = "2.5",
            with = {"true", "false"})
    void anElasticJobRestartsWithOneNodeUnderMuster(Torch torch, boolean isFirst) {
        Node node = NODES.of(torch);
        int port = Ports.free();

        // Nodes are ranked by their addresses.
        List<Child> launchers = List.of(
                node.own(elastic(torch, port, isFirst ? "127.0.0.1" : "127.0.0.2", true))
                        .start(),
                elastic(torch, port, isFirst ? "127.0.0.2" : "127.0.0.1", false).start());

        Child.awaitSuccess(launchers);
        assertThat(launchers).allSatisfy(one -> assertThat(one.output()).contains("attempt 1 has 2 ranks"));
    }

    private Command elastic(Torch torch, int port, String address, boolean isHost) {
        return lab.torchrun(
                torch,
                "--nnodes=2",
                "--max-restarts=1",
                "--rdzv-backend=c10d",
                "--rdzv-endpoint=127.0.0.1:" + port,
                "--rdzv-conf=is_host=" + isHost,
                "--local-addr=" + address,
                "--start-method=fork",
                "--run-path",
                Project.PYTHON.resolve("run/restarting_worker.py"));
    }

    private Console console(Torch torch) {
        Node node = NODES.of(torch);
        Console console = new Console(node.own(lab.consoleCommand(torch))
                .env("MASTER_ADDR", "127.0.0.1")
                .env("MASTER_PORT", Ports.free()));
        console.run("import sys; sys.path.insert(0, r'%s'); from beside_the_watcher import *"
                .formatted(Project.PYTHON.resolve("run")));
        return console;
    }

    private Console loneRank(Torch torch) {
        Console rank = console(torch);
        rank.run("dist.init_process_group('gloo', rank=0, world_size=1)");
        return rank;
    }
}
