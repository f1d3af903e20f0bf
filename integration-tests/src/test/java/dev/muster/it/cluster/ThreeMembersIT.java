package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.extension.TestExecutionExceptionHandler;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What is replicated and what is not. The tests use one cluster and one agent in turn. */
@Slow
class ThreeMembersIT {
    private static final long LARGE = 64L << 20;
    private static final Lab shared = new Lab();

    /** Not the lab itself, which would close after each test. */
    @RegisterExtension
    static final TestExecutionExceptionHandler sharedLogs =
            (context, failure) -> shared.handleTestExecutionException(context, failure);

    private static Members members;
    private static Node node;

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    /** The leader's counts so far. */
    private record Counts(double requests, double logged, long entries) {
        static Counts of(Member leader) {
            MusterProcess muster = leader.muster();
            return new Counts(
                    muster.metric("muster_requests_total"),
                    muster.metric("muster_cluster_logged_requests_total"),
                    leader.view().get("appliedIndex").asLong());
        }

        Counts since(Counts before) {
            return new Counts(requests - before.requests, logged - before.logged, entries - before.entries);
        }
    }

    @BeforeAll
    static void startAll() {
        members = Members.onLoopback(shared, 3).start();
        node = new Node(shared, Torch.newest(), Host.LOCAL, members.serverFlag(), "--job=shared");
    }

    @BeforeEach
    void restartTheKilled() {
        members.start();
    }

    @AfterAll
    static void stopAll() {
        shared.close();
    }

    @Test
    void theCommandShowsEveryMember() {
        Member leader = members.leader();

        JsonNode view = JsonMapper.shared().readTree(leader.cluster("--json"));

        assertThat(view.get("quorum").asBoolean()).isTrue();
        assertThat(view.get("members")
                        .valueStream()
                        .map(one -> one.path("address").asString() + " "
                                + one.path("role").asString()))
                .containsExactlyInAnyOrderElementsOf(members.all().stream()
                        .map(member -> member.peerAddress() + (member.equals(leader) ? " leader" : " follower"))
                        .toList());
        assertThat(members.allBut(leader).get(0).cluster())
                .contains("leader")
                .contains(members.all().stream().map(Member::peerAddress).toList());
    }

    @Test
    void aTypingMistakeCostsNoHealthyMember() {
        Member member = members.get(0);
        Command.Result result = lab.musterCommand(
                        "cluster", "replace", member.peerAddress(), "127.0.0.1:" + Ports.free(), members.serverFlag())
                .run();
        assertThat(result.status()).isOne();
        assertThat(result.stderr()).contains("is up, so first start its successor");
        assertThat(member.view().get("members")).hasSize(3);
    }

    @Test
    void aMemberIsReplacedInPlaceOnlyOnceItIsGoneAndIsNeverSaidToBeUpThen() {
        MusterProcess leader = members.leader().muster();
        Member lost = members.followers().get(0).awaitReady();
        String replace = "/api/v1/cluster/replace?old=%1$s&new=%1$s".formatted(lost.peerAddress());
        Command.Result refused = lab.musterCommand("cluster", "replace", lost.peerAddress(), members.serverFlag())
                .run();
        assertThat(refused.stderr()).contains("is up, with its data");

        lost.kill();
        eventually("it is out").until(() -> {
            MusterProcess.Response answer = leader.request("POST", replace, "");
            if (answer.status() != 200) {
                assertThat(answer.status()).as(answer.body()).isEqualTo(503);
            }
            return answer.status() == 200;
        });

        lost.wipe();
        lost.start().awaitReady();
        assertThat(lost.view().get("members")).hasSize(3);
    }

    @Test
    void pollingStaysOutOfTheLog() {
        int polls = 300;
        Ranks job = node.ranksOnServer(lab, port, 2).form("gloo", "polling");
        job.run("put(me.store, 'flag', 'up'); watchdog = root_of(me.store).clone()");
        Member leader = members.leader();
        Counts before = Counts.of(leader);

        job.run(
                "for _ in range(%d): me.store.check(['missing']); me.store.get('flag'); watchdog.check(['exception_dump'])"
                        .formatted(polls));

        Counts rise = Counts.of(leader).since(before);
        assertThat(rise.requests).as("%s", rise).isGreaterThanOrEqualTo(2 * 3 * polls);
        // Any one kind of poll, of one rank, would be several times this.
        assertThat(rise.logged).as("%s", rise).isLessThan(polls / 5.0);
        assertThat(rise.entries).as("%s", rise).isLessThan(polls / 5);
        job.finish();
    }

    @Test
    void anAgentAnswersAWatchdogUntilTheSignalComesEvenAfterAFailOver() {
        String poll = "root_of(me.store).check(['exception_dump'])";
        Ranks job = node.ranksOnServer(lab, port, 2).form("gloo", "watchdog");
        Member leader = members.leader();
        Counts before = Counts.of(leader);
        assertThat(job.run("any(%s for _ in range(100))".formatted(poll))).containsOnly("False");
        assertThat(Counts.of(leader).since(before).requests).isBetween(1.0, 2.0);

        leader.kill();
        // The new leader has lent nothing, and so has nothing to recall.
        job.run("put(root_of(me.store), 'exception_dump', '0')", 0);

        assertThat(job.run(poll)).containsOnly("True");
        job.finish();
    }

    @Test
    void theReadsOfAGlooMeshStayOutOfTheLog() {
        int size = 16;
        Ranks job = node.ranksOnServer(lab, port, size).form("gloo", "mesh");
        Member leader = members.leader();
        Counts before = Counts.of(leader);

        job.run("me.new_group(list(range(%d))); me.agree_in_subgroup('mesh')".formatted(size));

        Counts rise = Counts.of(leader).since(before);
        // Each rank's own address must be logged, and so must a wait that comes before the address. The ranks send a
        // wait and a get for every pair.
        assertThat(rise.logged).as("%s", rise).isBetween((double) size, size * (size - 1.0));
        job.finish();
    }

    @Test
    void largeValuesLeaveTheFolderBoundedAndReachAnAbsentMemberByASnapshotThoughItIsKilledHalfWay() throws IOException {
        int writes = 5;
        Console python = node.ranksOnServer(lab, port, 2).form("gloo", "large").rank(0);
        python.run("store = me.store");
        Member absent = members.followers().get(0);
        long missedFrom = absent.view().get("appliedIndex").asLong();
        absent.kill();

        for (int write = 0; write < writes; write++) {
            python.run("value = os.urandom(%d); put(store, 'large', value)".formatted(LARGE));
        }

        assertThat(python.run("store.get('large') == value")).isEqualTo("True");
        for (Member member : members.allBut(absent)) {
            // Room for two snapshots, and for one value in the log with the segments around it.
            eventually()
                    .untilAsserted(() -> assertThat(bytesIn(member.folder().toFile()))
                            .as("the folder of %s", member)
                            .isLessThan(4 * LARGE));
        }
        FolderFiles files = new FolderFiles(absent.folder());
        absent.start()
                .killWhen("it receives a snapshot", () -> !files.arriving().isEmpty());
        absent.jvm("-XX:StartFlightRecording:settings=none,+jdk.FileForce#enabled=true,+jdk.FileForce#threshold=0ms");
        absent.start().jvm().awaitReady();
        assertThat(forcedFiles(absent))
                .as("before it took the old one's place")
                .anyMatch(file -> file.matches(".*/raft/.*/tmp/.*/snapshot\\.\\d+_\\d+"));
        assertThat(absent.muster().log())
                .as("it says that after 10 s without a leader")
                .doesNotContain("--peers");
        assertThat(files.arriving()).isEmpty();
        assertThat(absent.view().get("snapshotIndex").asLong()).isGreaterThan(missedFrom);
        makeLeader(absent, python);
        assertThat(python.run("store.get('large') == value")).isEqualTo("True");
        python.run("store.delete_key('large')");
        python.finish();
    }

    @Test
    void aDirectClientHasItsMembersOwnStore() {
        Member doomed = members.leader();
        Member spared = members.allBut(doomed).get(0);
        Console python = node.console(lab, "127.0.0.1", port);
        String connect = "dist.TCPStore('127.0.0.1', %d)";
        python.run("doomed = " + connect.formatted(doomed.muster().port()));
        python.run("spared = " + connect.formatted(spared.muster().port()));
        assertThat(python.run("doomed.add('count', 1), spared.add('count', 10)"))
                .isEqualTo("(1, 10)");

        doomed.kill();

        assertThat(python.fail("doomed.add('count', 1)")).startsWith("DistNetworkError");
        members.start();
        assertThat(python.run("spared.add('count', 10)")).isEqualTo("20");
        assertThat(python.run(connect.formatted(doomed.muster().port()) + ".check(['count'])"))
                .isEqualTo("False");
    }

    /** A member that lacks a committed write cannot win an election. */
    /** What its flight recorder has seen it force to disk. */
    private List<String> forcedFiles(Member member) throws IOException {
        Path recording = lab.directory().resolve("forces.jfr");
        member.muster().jcmd("JFR.dump", "filename=" + recording);
        return RecordingFile.readAllEvents(recording).stream()
                .map(event -> event.getString("path"))
                .toList();
    }

    private static void makeLeader(Member chosen, Console python) {
        Member leader = members.leader();
        if (!leader.equals(chosen)) {
            List<Member> followers = members.allBut(leader);
            Member rival = followers.get(1 - followers.indexOf(chosen));
            rival.kill();
            python.run("store.add('missed by the rival', 1)");
            leader.kill();
            rival.start();
        }
        assertThat(members.leader()).isEqualTo(chosen);
    }

    /** Unlike {@code Files.walk}, it does not mind files that are deleted meanwhile. */
    private static long bytesIn(File file) {
        File[] children = file.listFiles();
        return children == null
                ? file.length()
                : Stream.of(children).mapToLong(ThreeMembersIT::bytesIn).sum();
    }
}
