package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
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
import dev.muster.it.support.Network;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A job that has only lost touch with its server pauses. One whose node has died fails. */
@Slow
class LostTouchIT {
    private static final Duration NAME_CACHE = Duration.ofSeconds(1);

    /** Twice as long as an agent that has ended is awaited. */
    static final Duration OUTAGE = Duration.ofSeconds(20);

    @RegisterExtension
    final Lab lab = new Lab();

    /** The client is not the subject, so the quickest release will do. */
    private final Torch torch = Torch.matrix().get(0);

    /** All at once, each on a node of its own, as each takes that long. */
    @Test
    void partitionsAndResetsArePausesWhileAKilledNodeIsNoticed() throws InterruptedException {
        Lan lan = new Lan(lab);
        Members members = new Members(lab, List.of(lan.newHost())).start();
        Host server = members.get(0).host();
        List<Consumer<Host>> faults = List.of(
                node -> lan.drop(server, node),
                node -> lan.drop(node, server),
                node -> lan.cut(node, List.of(server)),
                node -> lan.reject(node, List.of(server)));
        List<Host> hosts = faults.stream().map(fault -> lan.newHost()).toList();
        List<Node> nodes = hosts.stream()
                .map(host -> new Node(lab, torch, host, members.serverFlag(), "--job=on-" + host.address()))
                .toList();
        Node dying = new Node(lab, torch, lan.newHost(), members.serverFlag(), "--job=killed");
        List<Ranks> jobs = nodes.stream()
                .map(node -> node.ranksOnServer(lab, 29_500, 2).form("gloo", "before"))
                .toList();
        dying.ranksOnServer(lab, 29_500, 2).form("gloo", "before");

        for (int i = 0; i < faults.size(); i++) {
            faults.get(i).accept(hosts.get(i));
            jobs.get(i).begin("me.store.add('n', 1)");
        }
        long began = System.nanoTime();
        // It dies with heartbeats unread, for which its kernel sends a reset, as a firewall would.
        dying.agent().process().signal("STOP");
        nodes.forEach(node -> node.agent().process().awaitLine("this node has no server"));
        dying.agent().process().kill();
        new Api(members.get(0), "killed").awaitOutcomes("failed");
        // How long the outage lasts is an input, and no wait for anything.
        TimeUnit.NANOSECONDS.sleep(OUTAGE.toNanos() - (System.nanoTime() - began));
        for (Host host : hosts) {
            lan.mend(host, List.of(server));
            lan.admit(host);
        }

        for (int i = 0; i < faults.size(); i++) {
            assertThat(jobs.get(i).values()).containsExactlyInAnyOrder("1", "2");
            jobs.get(i).finish();
            nodes.get(i).end().assertHealthy(2);
        }
    }

    @Test
    void aServerWithoutADataFolderWaitsTooAndTellsAKilledProcessFromAFirewall()
            throws IOException, InterruptedException {
        Lan lan = new Lan(lab);
        Host server = lan.newHost();
        String token = "--link-token-file=" + Files.writeString(lab.directory().resolve("token"), "t".repeat(32));
        MusterProcess muster = lab.muster(token).on(server).start();
        String flag = "--server=" + muster.address() + ":" + muster.adminPort();
        Host rejected = lan.newHost();
        Host unanswered = lan.newHost();
        Host doomed = lan.newHost();
        Node running = new Node(lab, torch, rejected, flag, token, "--job=running");
        // With no --job its ranks need a second link, which is opened during the outage. With a token they cannot do
        // without it.
        Node starting = new Node(lab, torch, rejected, flag, token);
        Node ending = new Node(lab, torch, unanswered, flag, token, "--job=ending");
        Node dying = new Node(lab, torch, doomed, flag, token, "--job=killed");
        Ranks job = running.ranksOnServer(lab, 29_500, 2).form("gloo", "before");
        Ranks lateJob = starting.ranksOnServer(lab, 29_501, 2);
        Ranks earlyJob = ending.ranksOnServer(lab, 29_500, 2).form("gloo", "before");
        dying.ranksOnServer(lab, 29_500, 2).form("gloo", "before");

        lan.reject(rejected, List.of(server));
        lan.cut(server, List.of(unanswered));
        long began = System.nanoTime();
        job.begin("me.store.add('n', 1)");
        lateJob.begin("me.init('gloo')");
        earlyJob.finish();
        ending.agent().process().send("0");
        freeze(dying.agent().process());
        muster.get("/api/v1/stores/killed/stacks");
        killWithUnreadBytes(dying.agent().process(), doomed);
        new Api(() -> muster, "killed").awaitOutcomes("failed");
        eventually()
                .untilAsserted(
                        () -> assertThat(new Api(() -> muster, "ending").store().get("absentNodes"))
                                .hasSize(1));
        Stream.of(running, starting, ending)
                .forEach(node -> node.agent().process().awaitLine("this node has no server"));
        TimeUnit.NANOSECONDS.sleep(OUTAGE.toNanos() - (System.nanoTime() - began));
        lan.admit(rejected);
        lan.mend(server, List.of(unanswered));

        assertThat(job.values()).containsExactlyInAnyOrder("1", "2");
        lateJob.values();
        lateJob.finish();
        starting.end().assertHealthy(2);
        ending.agent().report().assertHealthy(2);
        new Api(() -> muster, "ending").awaitOutcomes("completed");

        freeze(muster.process());
        job.begin("me.store.add('n', 1)", 0);
        killWithUnreadBytes(muster.process(), server);
        assertThat(job.rank(0).error()).containsAnyOf("DistNetworkError", "Connection reset by peer");
        running.agent().process().awaitLine("was lost: its process has ended");
    }

    /** Its threads run on until one of them has taken the signal, which on busy cores is time enough to serve a request. */
    private void freeze(Child process) {
        process.signal("STOP");
        Command states = lab.command("sh", "-c", "grep -hs ^State: /proc/$0/task/*/status || true", process.pid());
        eventually(process + " has stopped")
                .until(() -> states.output().lines().allMatch(state -> state.contains("stopped")));
    }

    /** Its kernel then resets the connection, as a firewall would. */
    private void killWithUnreadBytes(Child frozen, Host host) {
        Command sockets = lab.command(
                        Requires.program("ss"), "--no-header", "--tcp", "--processes", "state", "established")
                .on(host);
        eventually(frozen + " has unread bytes")
                .until(() -> sockets.output()
                        .lines()
                        .anyMatch(socket -> !socket.startsWith("0") && socket.contains("pid=" + frozen.pid() + ",")));
        frozen.kill();
    }

    @Test
    void aFindingSaysThatANodeIsOutOfTouchAndThatNodeIsLostOnceItHasGivenUp() {
        Lan lan = new Lan(lab);
        Members members = new Members(lab, List.of(lan.newHost()), "--stall-after=1s").start();
        Host host = lan.newHost();
        Node node = new Node(lab, torch, host, members.serverFlag(), "--job=cut", "--give-up-after=5s");
        Api api = new Api(members.get(0), "cut");
        Console rank = node.ranksOnServer(lab, 29_500, 2).form("gloo", "before").rank(0);
        rank.begin("me.store.get('written by rank 1')");
        api.awaitParked(rank);

        lan.drop(members.get(0).host(), host);

        eventually()
                .untilAsserted(() -> assertThat(api.findings().toString()).contains("The server is out of touch with"));
        node.agent().process().awaitLine("gave up after 5s");
        api.awaitOutcomes("failed");
    }

    @Test
    void aResetOfTheLinkToAServerWithoutADataFolderIsAPauseEvenWhileItDrains() {
        Network network = lab.network();
        MusterProcess muster = lab.muster("--drain=1h").on(network.storeHost()).start();
        Node node =
                new Node(lab, torch, network.workerHost(), "--server=" + muster.address() + ":" + muster.adminPort());
        Ranks job = node.ranksOnServer(lab, 29_500, 2).form("gloo", "before");
        muster.process().signal("TERM");
        muster.process().awaitLine("stopping: waiting");
        Command reset = lab.command(Requires.program("ss"), "--kill", "--no-header", "--tcp", "state", "established");

        job.begin("len([me.store.add('n', 1) for _ in iter(lambda: os.path.exists(r'%s'), True)])"
                .formatted(lab.directory().resolve("stop")));
        for (Host end : List.of(network.storeHost(), network.workerHost(), network.storeHost())) {
            Host other = end.equals(network.storeHost()) ? network.workerHost() : network.storeHost();
            eventually("a connection is reset")
                    .until(() ->
                            !reset.args("dst", other.address()).on(end).output().isBlank());
        }
        lab.command("touch", "stop").output();

        long added = job.values().stream().mapToLong(Long::parseLong).sum();
        assertThat(added).isPositive();
        assertThat(job.run("me.store.add('n', 0)")).containsOnly(Long.toString(added));
        job.finish();
        node.end().assertHealthy(2);
    }

    @Test
    void aServerWithoutADataFolderIsFoundAgainWhenItsHostChangesItsAddress() throws IOException {
        Lan lan = new Lan(lab);
        Host server = lan.newHost();
        Host host = lan.newHost();
        MusterProcess muster = lab.muster().on(server).start();
        Path hosts = Files.writeString(lab.directory().resolve("hosts"), server.address() + " muster\n");
        Node node = new Node(
                lab,
                torch,
                host.under("env", "JDK_JAVA_OPTIONS=-Djdk.net.hosts.file=" + hosts),
                "--server=muster:" + muster.adminPort());
        Ranks job = node.ranksOnServer(lab, 29_500, 2).form("gloo", "before");

        // What the node sends still arrives, so the server would see it if the node closed its connection.
        lan.drop(server, host);
        job.begin("me.store.add('n', 1)");
        node.agent().process().awaitLine("this node has no server");
        Command address = lab.command(Requires.program("ip"), "address").on(server);
        address.args("flush", "dev", server.device()).output();
        address.args("add", "10.78.0.99/24", "dev", server.device()).output();
        lan.mend(server, List.of(host));
        Files.writeString(hosts, "10.78.0.99 muster\n");

        assertThat(job.values()).containsExactlyInAnyOrder("1", "2");
        job.finish();
        node.end().assertHealthy(2);
    }

    @Test
    void anAgentThatCanStartNoThreadFindsItsRestartedServer() {
        Members members = Members.onLoopback(lab, 1, "--allow=127.0.0.1").start();
        Node node = new Node(lab, torch, Host.LOCAL.asUser(61_003), members.serverFlag());
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "before");
        long agent = node.agent().process().pid();
        Command threads = lab.command("sh", "-c", "cat /proc/$0/task/*/comm || true", agent);
        eventually("it has no thread left for lookups")
                .until(() -> !threads.output().contains("lookup"));

        lab.command(Requires.program("prlimit"), "--pid", agent, "--nproc=1")
                .on(Host.LOCAL.asUser(61_003))
                .output();
        members.get(0).kill();
        members.start();

        assertThat(job.run("me.store.add('n', 1)")).containsExactlyInAnyOrder("1", "2");
        job.finish();
        node.end().assertHealthy(2);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aServerThatReturnsAtAnotherAddressIsLookedUpAgain(boolean hasData) throws IOException {
        int adminPort = Ports.free();
        Path hosts = lab.directory().resolve("hosts");
        Object[] flags = Stream.concat(
                        Stream.of("--admin-port=" + adminPort),
                        hasData ? Stream.of("--data-dir=" + lab.scratch()) : Stream.empty())
                .toArray();
        Files.writeString(hosts, "127.0.0.2 muster\n");
        MusterProcess old = lab.muster(flags).env("MUSTER_BIND", "127.0.0.2").start();
        Node node = new Node(
                lab,
                torch,
                Host.LOCAL.under("env", "JDK_JAVA_OPTIONS=-Djdk.net.hosts.file=" + hosts),
                "--server=muster:" + adminPort);
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "before");
        job.run("me.destroy()");

        Files.writeString(hosts, "127.0.0.3 muster\n");
        Instant forgotten = Instant.now().plus(NAME_CACHE);
        old.process().signal("TERM");
        old.process().awaitSuccess();
        lab.muster(flags).env("MUSTER_BIND", "127.0.0.3").start();
        eventually("the agent's last lookup has expired")
                .until(() -> Instant.now().isAfter(forgotten));

        job.form("gloo", "after").finish();
        assertThat(lab.musterCommand("history", "--server=127.0.0.3:" + adminPort)
                        .output())
                .contains("completed");
    }
}
