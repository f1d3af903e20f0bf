package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** {@code muster reap} ends the zombies of a killed job, and nothing else. */
class ReapIT {
    /** A loader that is idle notices its rank's death within seconds. These are stuck in a read, and never do. */
    private static final String STUCK_LOADERS = """
            import multiprocessing, threading
            stuck = multiprocessing.Semaphore(0)
            class Stuck:
                def __len__(self):
                    return 8
                def __getitem__(self, index):
                    store = dist.distributed_c10d._get_default_store()
                    if index == 0:
                        own = store.clone() if hasattr(store, 'clone') else connect(int(os.environ['MASTER_PORT']))
                        own.add('loaded', 1)
                    stuck.release()
                    threading.Event().wait()
            loader = iter(torch.utils.data.DataLoader(Stuck(), num_workers=2))
            stuck.acquire(); stuck.acquire()
            """;

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = {"1.9", "2.4", "2.14"})
    void endsEveryKindOfZombieAndLeavesTheNewJobRunning(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Findings findings = new Findings(muster);
        Job old = Job.beside(muster, lab, torch, 4).form();
        old.rank(2).run("loader = iter(torch.utils.data.DataLoader(range(8), num_workers=1)); next(loader)");
        long loader = Long.parseLong(old.rank(2).run("loader._workers[0].pid"));
        old.rank(2).process().signal("STOP");
        old.rank(3).run("import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)");
        old.kill(0);
        Job restarted = Job.beside(muster, lab, torch, 2).form();
        findings.awaitOnly(
                "stale-worker", finding -> assertThat(finding.ranks()).containsExactly(1, 2, 3));
        List<Long> zombies = new ArrayList<>(old.pids(1, 2, 3));
        zombies.add(loader);

        Command.Result listed = muster.cli("reap");

        assertThat(listed.status()).isEqualTo(1);
        assertThat(listed.stdout()).endsWith("Run this again with --yes to end them.\n");
        for (int rank = 1; rank <= 3; rank++) {
            assertThat(listed.stdout())
                    .containsPattern("(?m)^" + zombies.get(rank - 1) + " +default +1 +" + rank + " +stale +python");
            assertThat(old.rank(rank).process().isAlive()).isTrue();
        }

        Command.Result ended = muster.cli("reap", "--yes", "--json", "--kill-after", "300ms");

        assertThat(ended.status()).isZero();
        assertThat(processes(ended))
                .extracting(process -> process.path("pid").asLong())
                .containsExactlyInAnyOrderElementsOf(zombies);
        assertThat(IntStream.of(1, 2, 3).map(rank -> old.rank(rank).process().awaitExit()))
                .as("128 + the signal")
                .containsExactly(143, 137, 137);
        restarted.assertWorks();
        findings.awaitNone();
    }

    /** A worker in a container reports a pid that, on the host, belongs to someone else. */
    @TorchTest(since = "2.5")
    void hitsTheOwnerOfTheConnectionAndNeverThePidThatItReported(Torch torch) {
        Network network = lab.network();
        MusterProcess muster = lab.muster(STALL_AFTER).on(network.storeHost()).start();
        Command worker = lab.consoleCommand(torch).on(network.workerHost()).env(muster.agentEnv());
        Child bystander = lab.command("cat").start();
        Job old = new Job(worker, 2).form();
        Console contained = new Console(worker);
        contained.run("import socket; wire = socket.create_connection(('%s', %d)); wire.sendall(bytes.fromhex('%s'))"
                .formatted(muster.address(), muster.port(), joinAs(bystander.pid())));
        eventually().until(() -> muster.metric("muster_workers") == 3);
        old.killAll();
        Job restarted = new Job(worker, 2).form();
        new Findings(muster)
                .awaitOnly("stale-worker", finding -> assertThat(finding.pids()).containsExactly(bystander.pid()));
        // As on a worker's host, the job's own MASTER_ADDR names the server.
        Command reap = lab.musterCommand("reap", "--yes")
                .on(network.workerHost())
                .env(muster.masterEnv())
                .env("MUSTER_ADMIN_PORT", muster.adminPort());

        Command.Result ended = reap.args("--json").run();

        assertThat(processes(ended))
                .extracting(
                        process -> process.path("pid").asLong(),
                        process -> process.path("outcome").asString())
                .containsExactly(tuple(contained.process().pid(), "terminated"));
        assertThat(contained.process().awaitExit()).isEqualTo(143);
        assertThat(bystander.isAlive()).isTrue();
        restarted.assertWorks();
        assertThat(reap.output()).isEqualTo("No stale worker is on this host.\n");
    }

    @TorchTest
    void loadersOfKilledRanksAreListedBeforeAnyNewJob(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Job job = Job.beside(muster, lab, torch, 2).form();
        List<Long> orphans = startLoaders(job.rank(0));
        List<Long> others = startLoaders(job.rank(1));
        assertListsNobody(muster);

        job.kill(0);

        Command.Result listed = muster.cli("reap");
        assertThat(listed.status()).isEqualTo(1);
        orphans.forEach(pid ->
                assertThat(listed.stdout()).containsPattern("(?m)^" + pid + " +default +1 +0 +orphaned +python"));
        assertEnds(muster.cli("reap", "--yes", "--json"), "orphaned", orphans);
        assertThat(job.rank(1).run("[worker.is_alive() for worker in loader._workers]"))
                .isEqualTo("[True, True]");

        job.kill(1);

        assertEnds(muster.cli("reap", "default", "--yes", "--json"), "orphaned", others);
        eventually().until(() -> muster.metric("muster_connections") == 0);
    }

    /** The namespace's first process adopts the loaders, and the pid that the rank sent means nothing outside. */
    @TorchTest(only = {"2.1", "2.14"})
    void loadersOfARankKilledInAPidNamespaceAreListed(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Command unshare =
                lab.command(Requires.program("unshare"), "--map-root-user", "--pid", "--mount-proc", "--kill-child");
        Requires.that(unshare.args("true").run().status() == 0, "the right to make pid namespaces");
        // OpenMP leaves a file in /dev/shm under its pid, which the next namespace would take for its own.
        String script = "mount -t tmpfs shm /dev/shm && \"$0\" \"$1\"; echo rank ended; exec sleep infinity";
        Console contained = new Console(unshare.args("sh", "-c", script)
                .args(torch.python(), Project.PYTHON.resolve("support/console.py"))
                .env(muster.agentEnv())
                .env("GLOO_SOCKET_IFNAME", "lo")
                .rank(0, 1));
        contained.run(Job.INIT);
        assertThat(contained.run("os.getppid()")).isEqualTo("1");
        startLoaders(contained);
        assertListsNobody(muster);

        contained.begin("os.kill(os.getpid(), 9)");
        contained.process().awaitLine("rank ended");

        List<Long> loaders = ProcessHandle.of(contained.process().pid())
                .orElseThrow()
                .descendants()
                .filter(process -> process.info().command().orElse("").contains("python"))
                .map(ProcessHandle::pid)
                .toList();
        assertThat(loaders).hasSize(2);
        assertEnds(muster.cli("reap", "--yes", "--json"), "orphaned", loaders);
        assertThat(contained.process().isAlive()).isTrue();
    }

    @TorchTest(only = {"1.9", "2.4", "2.14"})
    void aJobThatGoesOnInAForkIsNotListed(Torch torch) throws IOException {
        MusterProcess muster = lab.muster().start();
        Console rank = Job.beside(muster, lab, torch, 1).form().rank(0);
        // With these handlers and a queue of its own, the fork is as like a loader as a job gets.
        rank.run("""
                import faulthandler, multiprocessing, signal
                def daemonise():
                    if os.fork() == 0:
                        os.setsid()
                        faulthandler.enable()
                        signal.signal(signal.SIGTERM, lambda *_: None)
                        queue = multiprocessing.Queue()
                        print(os.getpid(), file=open('daemon', 'w'), flush=True)
                        signal.pause()
                """);
        Path mark = Path.of(rank.run("os.path.abspath('daemon')").replace("'", ""));
        rank.run("daemonise()");
        eventually().until(() -> Files.exists(mark) && Files.readString(mark).endsWith("\n"));
        long daemon = Long.parseLong(Files.readString(mark).strip());

        rank.process().kill();

        assertListsNobody(muster);
        assertEnds(
                muster.cli("reap", "--run", 1, "--yes", "--json", "--kill-after", "100ms"), "named", List.of(daemon));
    }

    /** On 1.9, PyTorch itself hangs in destroying a group while a fork lives. */
    @TorchTest(only = {"2.1", "2.4", "2.14"})
    void theLoadersOfAnEarlyFinisherAreNotListed(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Job job = Job.beside(muster, lab, torch, 2).form();
        startLoaders(job.rank(1));

        job.rank(1).run("dist.destroy_process_group()");

        assertListsNobody(muster);
    }

    @TorchTest(only = {"1.9", "2.4", "2.14"})
    void ranksLeftInAClosedRunAreEndedOnlyWhenItIsNamed(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Job job = Job.beside(muster, lab, torch, 3).form();
        List<Long> left = new ArrayList<>(job.pids(1, 2));
        left.addAll(startLoaders(job.rank(1)));
        job.kill(0);
        eventually()
                .until(() ->
                        muster.getJson("/api/v1/stores/default").at("/runs/0").hasNonNull("ending"));

        Command.Result plain = lab.musterCommand("reap", "--yes", "--server", "127.0.0.1:" + muster.adminPort())
                .env("MUSTER_RUN", 1)
                .run();

        assertThat(plain.status()).isZero();
        assertThat(plain.stdout())
                .isEqualTo("No stale worker is on this host.\nRun 1 of job default is closed, but this host still has 4"
                        + " of its processes, which may be healthy. To list them: muster reap default --run 1"
                        + " --server 127.0.0.1:" + muster.adminPort() + "\n");
        assertThat(JsonMapper.shared()
                        .readTree(muster.cli("reap", "--json").stdout())
                        .at("/closedRuns/0/pids"))
                .extracting(JsonNode::asLong)
                .containsExactlyInAnyOrderElementsOf(left);
        Command.Result listed = muster.cli("reap", "--run", 1);
        assertThat(listed.status()).isEqualTo(1);
        assertThat(listed.stdout()).containsPattern("(?m)^" + left.get(0) + " +default +1 +1 +named +python");

        assertEnds(muster.cli("reap", "default", "--run", 1, "--yes", "--json"), "named", left);

        eventually().until(() -> muster.metric("muster_connections") == 0);
        Command.Result again = muster.cli("reap", "--run", 1, "--yes");
        assertThat(again.status()).isZero();
        assertThat(again.stdout()).isEqualTo("No process of run 1 is on this host.\n");
    }

    @Test
    void aRunIsNamedWithinItsStoreAndMayBeOpen() {
        MusterProcess muster = lab.muster("--lease-ports", Ports.range(1)).start();
        Command worker = lab.consoleCommand(Torch.newest()).env(muster.agentEnv());
        Job bystander = new Job(worker, 2).form();
        Job leased = new Job(worker.env("MASTER_PORT", muster.lease("sweep").getPort()), 2).form();

        assertMistake(
                muster.cli("reap", "--run", 1, "--yes"), "`muster reap JOB --run 1`. The server has: default, sweep.");
        assertMistake(
                muster.cli("reap", "swept", "--yes"), "No job is named \"swept\". The server has: default, sweep.");
        assertMistake(muster.cli("reap", "sweep", "--run", 2, "--yes"), "Job sweep has no run 2. Its newest is run 1.");
        assertMistake(muster.cli("reap", "sweep", "--run", 0, "--yes"), "Job sweep has no run 0.");
        leased.assertWorks();

        assertEnds(muster.cli("reap", "sweep", "--run", 1, "--yes", "--json"), "named", leased.pids(0, 1));
        bystander.assertWorks();
    }

    /** Returns their pids, as the rank sees them. */
    private static List<Long> startLoaders(Console rank) {
        rank.run(STUCK_LOADERS);
        return Stream.of(0, 1)
                .map(number -> Long.valueOf(rank.run("loader._workers[" + number + "].pid")))
                .toList();
    }

    private static void assertListsNobody(MusterProcess muster) {
        Command.Result reap = muster.cli("reap", "--yes", "--json");
        assertThat(processes(reap)).isEmpty();
        assertThat(reap.status()).isZero();
    }

    private static void assertEnds(Command.Result reap, String reason, List<Long> pids) {
        assertThat(processes(reap))
                .extracting(process -> process.path("pid").asLong())
                .containsExactlyInAnyOrderElementsOf(pids);
        assertThat(processes(reap)).allSatisfy(process -> {
            assertThat(process.path("reason").asString()).isEqualTo(reason);
            assertThat(process.path("outcome").asString()).isIn("terminated", "killed", "gone");
        });
        assertThat(reap.status()).isZero();
    }

    private static void assertMistake(Command.Result reap, String message) {
        assertThat(reap.status()).isEqualTo(2);
        assertThat(reap.stderr()).contains(message);
    }

    private static JsonNode processes(Command.Result reap) {
        return JsonMapper.shared().readTree(reap.stdout()).path("processes");
    }

    /** The bytes, in hex, with which a client of this pid joins the current run. */
    private static String joinAs(long pid) {
        ByteBuf bytes = Unpooled.buffer();
        Stream.of(
                        new Request.Validate(),
                        new Request.Ping((int) pid),
                        new Request.Add("init/", 1),
                        new Request.Set("/default_pg/0//cpu//0/2", Blob.EMPTY))
                .forEach(request -> Encoder.encode(request, Dialect.V2_2, bytes));
        return ByteBufUtil.hexDump(bytes);
    }
}
