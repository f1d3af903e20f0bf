package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Lan;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What takes a real process or disk. {@code DataFolderTest} has each kind of damage. */
class DataFolderIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void aSecondServerIsTurnedAwayFromTheFolder() {
        Member first = Members.onLoopback(lab, 1).start().get(0);
        Command.Result second = lab.musterCommand(
                        "serve", "--bind=127.0.0.1", "--port=0", "--admin-port=0", "--data-dir", first.folder())
                .run();
        assertThat(second.status()).isOne();
        assertThat(second.stderr()).hasLineCount(1).contains(first.folder() + ": another Muster is using it");
        first.awaitReady();
    }

    @Test
    void aFullDiskStopsTheServerAndLosesNothing() throws IOException {
        Host host = new Lan(lab).newHost();
        Path disk = lab.scratch();
        // The mount lasts for as long as this process, and only those that enter its namespace see it.
        Child holder = lab.command(
                        "unshare",
                        "--mount",
                        "sh",
                        "-c",
                        "mount -t tmpfs -o size=64m none \"$0\" && echo mounted && exec cat",
                        disk)
                .on(host)
                .start();
        holder.awaitLine("mounted");
        Path seen = Path.of("/proc/" + holder.pid() + "/root" + disk);
        Path ballast = Files.write(seen.resolve("ballast"), new byte[44 << 20]);
        Command serve = lab.musterCommand("serve", "--bind=127.0.0.1", "--data-dir", disk.resolve("data"))
                .wrappedIn(List.of("nsenter", "--mount", "--net", "--target", holder.pid()));
        Child server = serve.start();
        server.awaitLine("is ready");

        Node node = new Node(lab, Torch.newest(), host, "--server=127.0.0.1:29580");
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "full");
        Console rank = job.rank(0);
        rank.begin(
                "me.store.add('n', 1), me.store.set('big', bytes(24 << 20)), len(me.store.get('big')), me.store.add('n', 1)");
        assertThat(server.awaitExit()).isOne();
        assertThat(server.output()).contains("its disk is full");
        assertThat(serve.run().stderr()).hasLineCount(1).contains("its disk is full");

        Files.delete(ballast);
        serve.start();
        assertThat(rank.value()).isEqualTo("(1, None, " + (24 << 20) + ", 2)");
        job.finish();
        node.end().assertHealthy(2);
    }

    @Test
    void withoutAFolderAJobLoadsNothingOfRatisAndWritesNothing() throws IOException {
        Path loaded = lab.directory().resolve("classes");
        Path home = lab.scratch();
        MusterProcess muster = lab.muster()
                .prefix("env", "-C", home.toString())
                .jvm("-Xlog:class+load:file=" + loaded, "-Djava.io.tmpdir=" + home, "-Duser.home=" + home)
                .start();
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, "--server=127.0.0.1:" + muster.adminPort());
        node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "memory").finish();
        node.end().assertHealthy(2);
        assertThat(home).isEmptyDirectory();
        assertThat(muster.getJson("/api/v1/cluster").path("role").asString()).isEqualTo("standalone");
        assertThat(muster.metric("muster_ready")).isOne();
        assertThat(Files.readAllLines(loaded))
                .anyMatch(line -> line.contains("MemoryLog"))
                .noneMatch(line -> line.contains("org.apache.ratis") || line.contains(".cluster.Raft"));
    }
}
