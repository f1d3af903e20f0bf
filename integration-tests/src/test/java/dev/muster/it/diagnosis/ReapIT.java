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
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** {@code muster reap} ends the zombies of a killed job, and nothing else. */
class ReapIT {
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

    private static JsonNode processes(Command.Result reap) {
        return JsonMapper.shared().readTree(reap.stdout()).path("processes");
    }

    /** The bytes, in hex, with which a client of this pid joins the current run. */
    private static String joinAs(long pid) {
        ByteBuf bytes = Unpooled.buffer();
        Stream.of(
                        new Request.Validate(),
                        new Request.Ping((int) pid),
                        new Request.Add("/init/", 1),
                        new Request.Set("/default_pg/0//progress", Blob.EMPTY))
                .forEach(request -> Encoder.encode(request, Dialect.V2_2, bytes));
        return ByteBufUtil.hexDump(bytes);
    }
}
