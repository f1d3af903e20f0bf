package dev.muster.internal.host.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Links, their streams and their declarations against the server's limits. */
class LinkLimitsTest {
    private static final long ROOMY = 64 << 20;
    private static final String LOOPBACK = "127.0.0.1";

    @Test
    void anAddressOutsideTheAllowListGetsNoLink() throws Exception {
        try (LocalServer server = new LocalServer(10, 10, ROOMY, "127.0.0.2")) {
            assertThat(server.connect().upgrade("job", Link.PROTOCOL))
                    .startsWith("HTTP/1.1 403")
                    .contains("--allow");
            assertThat(server.stores.job("job")).isNull();
        }
    }

    @Test
    void linksAndStreamsAreConnections() throws Exception {
        try (LocalServer server = new LocalServer(3, 10, ROOMY, LOOPBACK)) {
            BareAgent agent = server.agent("job", "node-a");
            int rank = agent.declare(0, 1);
            int first = agent.open(rank);
            int second = agent.open(rank);
            int third = agent.open(rank);

            assertThat(agent.next(Frame.Close.class).stream()).isEqualTo(third);
            assertThat(server.connect().upgrade("job", Link.PROTOCOL))
                    .startsWith("HTTP/1.1 503")
                    .contains("--max-connections");

            agent.send(new Frame.Close(second));
            assertThat(agent.addOne(first, "/n")).isEqualTo(1);
            assertThat(server.connect().upgrade("job", Link.PROTOCOL)).startsWith("HTTP/1.1 101");
            assertThat(server.stores.telemetry().refusals(Refusal.CONNECTIONS)).isEqualTo(2);
        }
    }

    @Test
    void linksTakeNoneOfTheAdminPortsPlaces() throws Exception {
        try (LocalServer server = new LocalServer()) {
            for (int i = 0; i < 300; i++) {
                server.agent("job", "node" + i);
            }
            assertThat(server.call("GET", "/readyz")).isEqualTo("ok\n");
        }
    }

    @Test
    void aJobBeyondTheLimitIsRefusedUntilAnotherHasEnded() throws Exception {
        try (LocalServer server = new LocalServer(10, 1, ROOMY, LOOPBACK)) {
            BareAgent first = server.agent("first", "node-a");
            first.declare(0, 1);
            first.ask(0);
            assertThat(refusal(server, "second")).contains("--max-jobs");

            first.close();
            LocalServer.await(() -> !server.stores.hasClients());
            assertThat(server.stores.find("first"))
                    .as("it is kept for its page")
                    .isNotNull();

            server.agent("second", "node-a");
            assertThat(server.stores.find("first")).isNull();
        }
    }

    @Test
    void aFullStoreRefusesDeclarationsAndGivesEverythingBack() throws Exception {
        try (LocalServer server = new LocalServer(1000, 10, 65_536, LOOPBACK)) {
            BareAgent agent = server.agent("job", "node-a");
            int stream = agent.open(agent.declare(0, 100));
            assertThat(agent.addOne(stream, "/n")).isEqualTo(1);
            for (int rank = 1; rank < 100; rank++) {
                agent.declare(rank, 100);
            }

            Frame.Tell refusal = agent.next(Frame.Tell.class, tell -> tell.notice() instanceof Notice.Refused);
            assertThat(((Notice.Refused) refusal.notice()).reason()).isEqualTo("STORE_BYTES");
            assertThat(agent.addOne(stream, "/n")).isEqualTo(2);
            assertThat(server.stores.usedBytes()).isBetween(50_000L, 75_000L);

            agent.close();
            LocalServer.await(() -> !server.stores.hasClients());
            assertThat(server.stores.usedBytes()).isZero();
        }
    }

    @Test
    void lifelinesAreAskedForOnlyWhileThereIsPlentyOfRoom() throws Exception {
        try (LocalServer server = new LocalServer(24, 10, 65_536, LOOPBACK)) {
            List<Boolean> asked = new ArrayList<>();
            for (int i = 0; i < 4; i++) {
                asked.add(server.connect().upgrade("job", Link.PROTOCOL).contains(Link.LIFELINE_HEADER));
            }

            assertThat(asked).containsExactly(true, true, false, false);
        }
    }

    @Test
    void linksCountAgainstTheBudget() throws Exception {
        try (LocalServer server = new LocalServer(1000, 10, 65_536, LOOPBACK)) {
            for (int i = 0; i < 16; i++) {
                server.agent("job", "node" + i).ask(0);
            }
            assertThat(refusal(server, "job")).contains("--max-store-bytes");
        }
    }

    @Test
    void inputWithNoRoomClosesItsStreamOnly() throws Exception {
        try (LocalServer server = new LocalServer(1000, 10, 256 * 1024, LOOPBACK)) {
            BareAgent agent = server.agent("job", "node-a");
            int rank = agent.declare(0, 1);
            int modest = agent.open(rank);
            int greedy = agent.open(rank);

            agent.request(greedy, new Request.Set("/more", Blob.of(new byte[300_000])));

            assertThat(agent.next(Frame.Close.class).stream()).isEqualTo(greedy);
            assertThat(agent.addOne(modest, "/n")).isEqualTo(1);
            assertThat(server.stores.telemetry().refusals(Refusal.STORE_BYTES)).isPositive();
        }
    }

    @Test
    void jobsSpreadOverTheLoopsAndShareOneLimit() throws Exception {
        try (LocalServer server = LocalServer.onManyLoops(3)) {
            List<BareAgent> agents = new ArrayList<>();
            Set<Thread> loops = new HashSet<>();
            for (String job : List.of("a", "b", "c")) {
                BareAgent agent = server.agent(job, "node");
                agent.declare(0, 1);
                agent.ask(0);
                agents.add(agent);
                CompletableFuture<Thread> loop =
                        server.stores.job(job).surveys().withStacks().thenApply(unused -> Thread.currentThread());
                agent.next(Frame.Probe.class);
                agent.send(new Frame.Surveyed());
                // Waiting on the future itself could run its last stage here.
                LocalServer.await(loop::isDone);
                loops.add(loop.join());
            }
            assertThat(loops).hasSize(Math.min(3, Runtime.getRuntime().availableProcessors()));
            assertThat(refusal(server, "d")).contains("--max-jobs");

            agents.get(1).close();
            LocalServer.await(() -> server.call("GET", "/api/v1/history").contains("\"job\":\"b\""));
            server.agent("e", "node");

            assertThat(server.stores.find("b")).as("the one idle job").isNull();
            assertThat(List.of("a", "c", "e")).allMatch(job -> server.stores.find(job) != null);
        }
    }

    private static String refusal(LocalServer server, String job) throws IOException {
        return ((Frame.Farewell) server.link(job).hello("one-more", -1)).reason();
    }
}
