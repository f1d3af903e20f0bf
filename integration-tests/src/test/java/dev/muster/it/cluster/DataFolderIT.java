package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Lan;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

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
    void aDiskThatSomethingElseFillsPausesTheJobsUntilThereIsRoom() throws IOException {
        Member server = startOnVolume(64);
        Node node = new Node(lab, Torch.newest(), server.host(), "--server=" + server.adminAddress());
        Ranks job = node.ranksOnServer(lab, 29_500, 2).form("gloo", "full");

        server.volume().leaveFree(1 << 20);
        job.begin("me.store.add('n', 1)");
        node.agent().process().awaitLine("its disk is full");
        assertThat(server.get("/readyz").body()).contains("its disk is full");
        assertThat(server.muster().metric("muster_ready")).isZero();
        for (List<String> command : List.of(List.of("status"), List.of("cluster"), List.of("wait", "--timeout=0"))) {
            Command.Result result = server.muster().cli(command.get(0), command.subList(1, command.size()));
            assertThat(result.output()).contains("disk is full");
            assertThat(result.status()).as("%s", command).isOne();
        }
        server.volume().makeRoom();

        assertThat(job.values()).containsExactlyInAnyOrder("1", "2");
        job.finish();
        node.end().assertHealthy(2);
    }

    /** It hands over, and hears of the next term when it can record nothing. */
    @Test
    @Slow
    void aLeaderWhoseDiskFilledToTheLastByteStartsAgain() throws IOException {
        Members members = Members.onLoopback(lab, 3);
        members.all().forEach(member -> member.onVolume(64));
        Member full = members.start().leader();
        full.volume().fill();
        full.muster().process().awaitLine("cluster: there is no leader");
        full.kill();
        full.volume().makeRoom();

        members.start();
        assertThat(full.muster().cli("cluster", List.of()).status()).isZero();
    }

    @Test
    void aWriterIsRefusedBeforeItFillsTheDiskAndItsNeighbourGoesOn() {
        Member server = startOnVolume(128);
        Node node = new Node(lab, Torch.newest(), server.host(), "--server=" + server.adminAddress());
        Ranks neighbour = node.ranksOnServer(lab, 29_500, 2).form("gloo", "modest");
        Ranks greedy = node.ranksOnServer(lab, 29_501, 2).form("gloo", "greedy");
        assertThat(server.muster().log()).contains("The volume of --data-dir has room for 26 MiB");

        greedy.rank(0).fail("put(me.store, 'large', bytes(64 << 20))");
        greedy.rank(1).fail("for n in range(1000): put(me.store, f'key {n}', bytes(1 << 20))");

        assertThat(server.get("/api/v1/findings").body()).contains("disk-bytes", "a larger volume");
        assertThat(neighbour.run("me.store.add('n', 1)")).containsExactlyInAnyOrder("1", "2");
        server.kill();
        server.start();
        assertThat(neighbour.run("me.store.add('n', 1)")).containsExactlyInAnyOrder("3", "4");
    }

    @Test
    void afterAPowerCutThatToreAWriteTheServerServesAllThatItAcknowledged() throws IOException {
        Members members = Members.onLoopback(lab, 1).start();
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, members.serverFlag());
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "before");

        for (int cut = 1; cut <= 2; cut++) {
            assertThat(job.rank(0).run("me.store.add('n', 1)")).isEqualTo("" + cut);
            members.get(0).kill();
            new FolderFiles(members.get(0).folder()).tearNextWrite(new Random(cut));
            assertThat(members.start().get(0).muster().log()).contains("which a crash had left unfinished");
        }

        assertThat(job.rank(0).run("me.store.add('n', 0)")).isEqualTo("2");
        job.finish();
        node.end().assertHealthy(2);
    }

    @Test
    void afterALeaderWithAFastClockFindingsComeOnTime() {
        Member server = Members.onLoopback(lab, 1, "--stall-after=1s").get(0);
        server.skewClock(Duration.ofHours(1)).start();
        assertThat(server.view().get("atMillis").asLong()).isGreaterThan(System.currentTimeMillis() + 3_000_000);
        server.kill();
        server.skewClock(Duration.ZERO).start();
        Node node = new Node(lab, Torch.newest(), Host.LOCAL, "--server=" + server.adminAddress());

        node.ranksOnServer(lab, Ports.free(), 2).begin("me.init('gloo')", 0);
        node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "stuck").begin("dist.barrier()", 0);

        node.agent().process().awaitLine("missing-rank");
        node.agent().process().awaitLine("stuck-collective");
    }

    @Test
    void aHistoryFileBesideTheFolderKeepsItsRunsAndGetsLaterOnes() throws IOException {
        Path file = Files.copy(
                Project.ROOT.resolve("store-server/src/test/resources/history/version-1.jsonl"),
                lab.directory().resolve("history.jsonl"));
        Members members = Members.onLoopback(lab, 1, "--history-file", file).start();
        new Node(lab, Torch.newest(), Host.LOCAL, members.serverFlag())
                .ranksOnServer(lab, Ports.free(), 2)
                .form("gloo", "later")
                .finish();
        eventually().untilAsserted(() -> assertThat(Files.readAllLines(file)).hasSize(4));

        members.get(0).stop();
        assertThat(members.start()
                        .get(0)
                        .get("/api/v1/history")
                        .json()
                        .get("runs")
                        .findValuesAsString("outcome"))
                .containsExactly("completed", "unknown", "failed", "completed");
    }

    @ParameterizedTest
    @ValueSource(strings = {"directly", "through an agent", "with a data folder"})
    void aValueOf64MibIsOverwrittenInTheHeapThatTheManualNames(String how) {
        MusterProcess muster = lab.muster(
                        how.endsWith("folder") ? new Object[] {"--data-dir", lab.scratch()} : new Object[0])
                .jvm("-Xmx512m", "-XX:+UseSerialGC", "-Xmn16m")
                .fullSpeed()
                .start();
        Console python;
        if (how.equals("directly")) {
            python = lab.console(Torch.newest());
            python.run("store = connect(%d)".formatted(muster.port()));
        } else {
            Node node = new Node(lab, Torch.newest(), Host.LOCAL, "--server=127.0.0.1:" + muster.adminPort());
            python = node.ranksOnServer(lab, Ports.free(), 2)
                    .form("gloo", "large")
                    .rank(0);
            python.run("store = me.store");
        }
        for (int write = 0; write < 3; write++) {
            python.run("value = os.urandom(8) * (8 << 20); store.set('large', value)");
            assertThat(python.run("store.get('large') == value")).isEqualTo("True");
        }
    }

    private Member startOnVolume(int mebibytes) {
        return new Members(lab, List.of(new Lan(lab).newHost()))
                .get(0)
                .onVolume(mebibytes)
                .start();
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
