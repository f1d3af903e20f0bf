package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import tools.jackson.databind.JsonNode;

/** One store on two hosts, which a job reaches directly or under {@code muster run}. The server is on host 0. */
final class Site {
    private static final long STALL_MILLIS = 500;
    /** Up to 2.0 ranks poll at barriers, and the wire does not show which poll was the last. It exceeds the stall here. */
    private static final long LAST_POLL_COUNTS_FOR_MILLIS = 1000;

    private static final String STALL_AFTER = "--stall-after=" + STALL_MILLIS + "ms";

    enum Way {
        DIRECT,
        DECLARED
    }

    record Finding(String kind, String message, String advice, List<Integer> ranks) {}

    /** The hosts and agents that a class's tests use in turn, as starting them takes longer than the tests. */
    static final class Shared implements BeforeAllCallback, AfterAllCallback {
        private final Map<Torch, List<Node>> nodes = new HashMap<>();
        private Lab lab;
        private Cluster cluster;
        private int lastPort = Cluster.PORT;

        /** The flags are for the server of direct clients. */
        Site site(Lab ofTest, Torch torch, Way way, Object... flags) {
            if (cluster == null) {
                cluster = new Cluster(lab);
            }
            if (way == Way.DIRECT) {
                Object[] all = flags.length == 0 ? new Object[] {STALL_AFTER} : flags;
                MusterProcess muster = ofTest.muster(all).on(cluster.host(0)).start();
                return new Site(ofTest, torch, cluster, muster, null, muster.port());
            }
            List<Node> agents = nodes.computeIfAbsent(
                    torch, unused -> List.of(cluster.node(0, torch, STALL_AFTER), cluster.node(1, torch, STALL_AFTER)));
            return new Site(ofTest, torch, cluster, cluster.muster(), agents, ++lastPort);
        }

        @Override
        public void beforeAll(ExtensionContext context) {
            lab = new Lab();
        }

        @Override
        public void afterAll(ExtensionContext context) {
            lab.close();
        }
    }

    private final Lab lab;
    private final Torch torch;
    private final Cluster cluster;
    private final MusterProcess muster;
    /** Null for direct clients. */
    private final List<Node> nodes;

    private final int port;

    private Site(Lab lab, Torch torch, Cluster cluster, MusterProcess muster, List<Node> nodes, int port) {
        this.lab = lab;
        this.torch = torch;
        this.cluster = cluster;
        this.muster = muster;
        this.nodes = nodes;
        this.port = port;
    }

    int port() {
        return port;
    }

    String address(int host) {
        return cluster.host(host).address();
    }

    /** A direct one gets what a job needs beside the store. */
    Command on(int host, Command command) {
        return nodes != null
                ? nodes.get(host).own(command)
                : remote(host, command).env(muster.agentEnv());
    }

    /** A direct one gets no agent flag, so it must not be on host 0. */
    Command remote(int host, Command command) {
        return nodes != null ? nodes.get(host).own(command) : command.on(cluster.host(host));
    }

    /** A process with a rank's variables, which has not initialised. */
    Console rank(int host, int rank, int worldSize) {
        return new Console(on(host, lab.consoleCommand(torch))
                .env("MASTER_ADDR", address(0))
                .env("MASTER_PORT", port)
                .rank(rank, worldSize));
    }

    /** Under {@code muster run}, waits until that host's agent has printed this. */
    void assertTold(int host, String text) {
        if (nodes != null) {
            awaitTold(host, text);
        }
    }

    String awaitTold(int host, String text) {
        return nodes.get(host).agent().process().awaitFinding(text);
    }

    /** Waits until the only finding is of this kind, and has these words in this order. */
    Finding awaitOnly(String kind, String... words) {
        return await(kind, true, words);
    }

    /** The same, whatever findings of other kinds there are. */
    Finding awaitAmong(String kind, String... words) {
        return await(kind, false, words);
    }

    /** Waits until a slow start's findings have cleared, and then for long enough that a wait would be one. */
    void assertQuiet() {
        if (torch.before("2.1")) {
            long pollsLapsed = answer().path("atMillis").asLong() + LAST_POLL_COUNTS_FOR_MILLIS;
            eventually().until(() -> answer().path("atMillis").asLong() > pollsLapsed);
        }
        eventually().untilAsserted(() -> assertThat(findings()).isEmpty());
        long until = answer().path("atMillis").asLong() + 2 * STALL_MILLIS;
        eventually().until(() -> {
            boolean over = answer().path("atMillis").asLong() >= until;
            assertThat(findings()).isEmpty();
            return over;
        });
    }

    List<Finding> findings() {
        // A job is named by its address, and each test has a port of its own.
        Predicate<JsonNode> ours =
                one -> nodes == null || one.path("store").asString().contains("-" + port);
        return answer().path("findings")
                .valueStream()
                .filter(ours)
                // A console stands idle between a test's steps.
                .filter(one -> !one.path("kind").asString().equals("no-progress"))
                .map(one -> new Finding(
                        one.path("kind").asString(),
                        one.path("message").asString(),
                        one.path("advice").asString(),
                        one.path("ranks").valueStream().map(JsonNode::asInt).toList()))
                .toList();
    }

    private Finding await(String kind, boolean alone, String... words) {
        AtomicReference<Finding> found = new AtomicReference<>();
        eventually().untilAsserted(() -> {
            List<Finding> all = findings();
            List<Finding> its =
                    all.stream().filter(one -> one.kind.equals(kind)).toList();
            assertThat(its).as("%s", all).isNotEmpty();
            assertThat(alone ? all : its.subList(0, 1)).hasSize(1);
            assertThat(its.get(0).message).containsSubsequence(words);
            found.set(its.get(0));
        });
        return found.get();
    }

    private JsonNode answer() {
        return muster.getJson("/api/v1/findings");
    }
}
