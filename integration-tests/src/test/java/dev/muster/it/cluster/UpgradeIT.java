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
import dev.muster.it.support.Release;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Today's build beside each release: it opens what that stored, serves its agents, and shares a cluster with it. */
class UpgradeIT {
    private static final String JOB = "upgraded";
    private static final String RELEASES = "dev.muster.it.support.Release#all";

    @RegisterExtension
    final Lab lab = new Lab();

    static Stream<Arguments> endings() {
        return Release.all().stream()
                .flatMap(release -> Stream.of("TERM", "KILL").map(signal -> Arguments.of(release, signal)));
    }

    @ParameterizedTest
    @MethodSource("endings")
    void aHistoryFileOpensWhole(Release release, String signal) {
        Path file = lab.directory().resolve("history.jsonl");
        lab.use(release.jar());
        MusterProcess old = lab.muster("--history-file", file).start();
        finishOneRunAndFailAnother(nodeOf("--server=127.0.0.1:" + old.adminPort()));
        JsonNode history = awaitHistory(old, "failed", "completed");
        eventually("both runs are in the file")
                .until(() -> Files.readAllLines(file).size() == 2);

        end(old, signal);
        lab.use(Project.JAR);

        assertThat(historyOf(lab.muster("--history-file", file).start())).isEqualTo(history);
    }

    @ParameterizedTest
    @MethodSource("endings")
    void aDataFolderOpensWholeUnderItsRunningJob(Release release, String signal) {
        lab.use(release.jar());
        Members members =
                Members.onLoopback(lab, 1, "--lease-ports", Ports.range(4)).start();
        Member server = members.get(0);
        int leasedPort = server.muster().lease("leased").getPort();
        Node node = nodeOf(members.serverFlag());
        finishOneRunAndFailAnother(node);
        JsonNode history = awaitHistory(server.muster(), "failed", "completed");
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "present");
        job.run("store = root_of(me.store)");
        Console writer = job.rank(0);
        Console waiter = job.rank(1);
        writer.run("put(store, 'early', 'in the snapshot'); store.add('count', 5)");
        writer.run("for _ in range(40): put(store, 'filler', 'x' * 2**20)");
        eventually("there is a snapshot")
                .until(() -> server.view().get("snapshotIndex").asLong() > 0);
        writer.run("store.queue_push('queue', 'in the log'); store.add('count', 7)");
        waiter.begin("store.get('late')");
        new Api(server, JOB).awaitParked(waiter);

        end(server.muster(), signal);
        lab.use(Project.JAR);
        members.start();

        assertThat(historyOf(server.muster())).isEqualTo(history);
        assertThat(server.muster().lease("leased").getPort()).isEqualTo(leasedPort);
        assertThat(writer.run("store.get('early'), store.queue_pop('queue'), store.add('count', 1)"))
                .isEqualTo("(b'in the snapshot', b'in the log', 13)");
        writer.run("store.set('late', 'at last')");
        assertThat(waiter.value()).isEqualTo("b'at last'");
        job.finish();
        // By now the folder holds what both builds wrote.
        server.kill();
        members.start();
        awaitHistory(server.muster(), "completed", "failed", "completed");
        assertThat(node.end().outcomes()).containsExactly("completed 2", "failed 2", "completed 2");
    }

    /** Later releases may know today's rules, so this is about the first alone. */
    @Test
    void theFirstReleaseStopsAtAFolderOfNewerRulesAndLeavesItWhole() {
        Release release = Release.all().get(0);
        Members members = Members.onLoopback(lab, 1).start();
        Member server = members.get(0);
        finishOneRunAndFailAnother(nodeOf(members.serverFlag()));
        JsonNode history = awaitHistory(server.muster(), "failed", "completed");
        server.stop();

        lab.use(release.jar());
        Command.Result refusal = server.startAndFail();
        lab.use(Project.JAR);

        assertThat(refusal.status()).isOne();
        assertThat(refusal.stderr()).contains("written by a newer Muster");
        assertThat(historyOf(members.start().get(0).muster())).isEqualTo(history);
    }

    @ParameterizedTest
    @MethodSource(RELEASES)
    void aReleasedAgentWorksWithTodaysServer(Release release) {
        MusterProcess server = lab.muster().start();
        lab.use(release.jar());
        Node node = nodeOf("--server=127.0.0.1:" + server.adminPort());
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "first");
        assertThat(job.run("me.store.add('count', 1)")).containsExactlyInAnyOrder("1", "2");

        server.process().signal("STOP");
        job.begin("me.store.add('count', 1)");
        node.agent().process().awaitLine("this node has no server");
        server.process().signal("CONT");

        assertThat(job.values()).containsExactlyInAnyOrder("3", "4");
        job.finish();
        node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "second").end();
        awaitHistory(server, "failed", "completed");
        assertThat(node.end().outcomes()).containsExactly("completed 2", "failed 2");
    }

    /** Such an agent closes a connection on which it hears nothing, and the server sees that close. */
    @ParameterizedTest
    @MethodSource(RELEASES)
    void aReleasedAgentsJobPausesThroughAOneWayPartition(Release release) throws InterruptedException {
        Lan lan = new Lan(lab);
        Host serverHost = lan.newHost();
        Host host = lan.newHost();
        MusterProcess server = lab.muster().on(serverHost).start();
        lab.use(release.jar());
        Node node =
                new Node(lab, Torch.matrix().get(0), host, "--server=" + server.address() + ":" + server.adminPort());
        Ranks job = node.ranksOnServer(lab, 29_500, 2).form("gloo", "before");

        lan.drop(serverHost, host);
        // A request would go unacknowledged, and keep the close from being sent.
        node.agent().process().awaitLine("this node has no server");
        job.begin("me.store.add('count', 1)");
        // How long the outage lasts is an input, and no wait for anything.
        Thread.sleep(LostTouchIT.OUTAGE.toMillis());
        lan.mend(serverHost, List.of(host));

        assertThat(job.values()).containsExactlyInAnyOrder("1", "2");
        job.finish();
        node.end().assertHealthy(2);
    }

    @Test
    void theFirstReleasesServerIsCalledTooOld() {
        lab.use(Release.all().get(0).jar());
        MusterProcess old = lab.muster().start();
        nodeOf("--server=127.0.0.1:" + old.adminPort())
                .ranksOnServer(lab, Ports.free(), 2)
                .form("gloo", "old");
        lab.use(Project.JAR);

        assertThat(old.cli("status").stdout()).contains("older than this command");
        assertThat(old.cli("run", "--", "true").stderr()).contains("too old for this `muster run`");
    }

    @ParameterizedTest
    @MethodSource(RELEASES)
    @Slow
    void aClusterRollsToTodaysBuildUnderCountingJobs(Release release) throws IOException {
        Lan lan = new Lan(lab);
        lab.use(release.jar());
        Members members = new Members(lab, List.of(lan.newHost(), lan.newHost(), lan.newHost())).start();
        List<Host> nodes = List.of(lan.newHost(), lan.newHost());
        BusyJobs jobs = new BusyJobs(lab, nodes, members.serverFlag());
        Member last = members.leader();

        for (Member follower : members.followers()) {
            restart(follower, Project.JAR, jobs);
        }
        assertThat(members.followers().get(0).cluster()).contains("The upgrade is not complete");
        Node newer = new Node(lab, Torch.newest(), nodes.get(0), members.serverFlag());
        newer.agent().process().awaitLine("this node has no server");
        // So that today's build leads while the release follows, and not only the other way round.
        restart(last, release.jar(), jobs);
        newer.agent().process().awaitLine(last.peerAddress() + " is older or down");
        restart(last, Project.JAR, jobs);

        newer.ranksOnServer(lab, Ports.free(), 2).form("gloo", "newer").finish();
        newer.end().assertHealthy(2);
        jobs.awaitProgress("the end of the upgrade");
        assertThat(members.leader().cluster()).doesNotContain("upgrade");
        assertThat(Linearizability.violations(jobs.finishUnharmed())).isEmpty();
        for (Member member : members.all()) {
            assertThat(historyOf(member.muster()).findValuesAsString("outcome"))
                    .as("outcomes on %s", member)
                    .containsOnly("completed");
        }
    }

    private void restart(Member member, Path jar, BusyJobs jobs) {
        member.stop();
        lab.use(jar);
        member.start().awaitReady();
        jobs.awaitProgress("the restart of " + member);
    }

    private Node nodeOf(String serverFlag) {
        return new Node(lab, Torch.newest(), Host.LOCAL, serverFlag, "--job=" + JOB);
    }

    private void finishOneRunAndFailAnother(Node node) {
        node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "finished").finish();
        node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "killed").end();
    }

    private static void end(MusterProcess server, String signal) {
        server.process().signal(signal);
        server.process().awaitExit();
    }

    private static JsonNode awaitHistory(MusterProcess server, String... newestFirst) {
        eventually()
                .untilAsserted(() -> assertThat(historyOf(server).findValuesAsString("outcome"))
                        .containsExactly(newestFirst));
        return historyOf(server);
    }

    /** Fields that a release did not have are left out while they are empty. */
    private static JsonNode historyOf(MusterProcess server) {
        JsonNode runs = server.getJson("/api/v1/history?limit=10000").get("runs");
        runs.valueStream()
                .filter(run ->
                        !run.hasNonNull("rootCause") && run.path("stacks").isEmpty())
                .forEach(run -> ((ObjectNode) run).remove(List.of("rootCause", "stacks")));
        runs.valueStream()
                .filter(run -> !run.hasNonNull("owner")
                        && !run.hasNonNull("jobName")
                        && run.path("hosts").isEmpty())
                .forEach(run -> ((ObjectNode) run).remove(List.of("owner", "jobName", "hosts")));
        return runs;
    }
}
