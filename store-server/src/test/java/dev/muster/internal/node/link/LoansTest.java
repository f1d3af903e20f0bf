package dev.muster.internal.node.link;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.host.jobs.LocalServer;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Two real agents, with eight ranks each, on a real server. */
class LoansTest {
    private static final int RANKS = 2 * SimulatedAgents.RANKS_PER_AGENT;
    private static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final String SIGNAL = "/exception_dump";
    private static final Request POLL = new Request.Check(List.of(SIGNAL));

    private final List<StoreClient> ranks = new ArrayList<>();
    private LocalServer server;
    private SimulatedAgents agents;
    private List<InetSocketAddress> ports;
    private StoreClient reader;
    private StoreClient elsewhere;

    @BeforeEach
    void publishAddresses() throws Exception {
        server = new LocalServer();
        agents = new SimulatedAgents(
                List.of(InetSocketAddress.createUnresolved("127.0.0.1", server.adminPort())), RANKS);
        agents.link();
        ports = agents.declareWithPorts();
        for (int rank = 0; rank < RANKS; rank++) {
            StoreClient client = connect(rank, Dialect.V2_2);
            client.set(address(rank), Blob.of("address " + rank));
            client.add("init/", 1);
        }
        reader = ranks.get(1);
        elsewhere = ranks.get(RANKS - 1);
    }

    @AfterEach
    void stop() throws IOException {
        for (StoreClient rank : ranks) {
            rank.close();
        }
        agents.close();
        server.close();
    }

    @Test
    void aMeshCostsTheServerAFewReadsForEachRank() throws IOException {
        exchange();
        double before = requests();

        for (StoreClient rank : ranks) {
            rank.add("/n", 1);
            for (int peer = 0; peer < RANKS; peer++) {
                assertThat(rank.get(address(peer))).isEqualTo(Blob.of("address " + peer));
            }
        }

        assertThat(requests() - before).as("an add, a wait and a get").isEqualTo(3 * RANKS);
    }

    @Test
    void theAddressOfARankThatCouldStillBeReplacedIsReadAtTheServer() throws IOException {
        reader.get(address(0));
        double before = requests();

        reader.get(address(2));

        assertThat(requests() - before).isEqualTo(2);
    }

    @Test
    void aRankThatHasExchangedNothingPollsTheServer() throws IOException {
        assertThat(costOfTenPolls(reader)).isEqualTo(10);
    }

    @Test
    void aWatchdogAsksTheServerOnce() throws IOException {
        exchange();

        assertThat(costOfTenPolls(reader)).isOne();
        assertThat(costOfTenPolls(connect(1, Dialect.V2_2))).as("a clone").isOne();
        assertThat(costOfTenPolls(connect(1, Dialect.V2_1)))
                .as("an older release")
                .isEqualTo(10);
    }

    @Test
    void aProgramsOwnKeysAreNeverLent() throws IOException {
        exchange();
        reader.set("/default_pg/0//value", Blob.of("1"));
        reader.check(SIGNAL);
        double before = requests();

        for (int i = 0; i < 5; i++) {
            reader.check("/default_pg/0//flag");
            reader.get("/default_pg/0//value");
        }

        assertThat(requests() - before).isEqualTo(15);
    }

    static Stream<Request> waysToRaiseTheSignal() {
        return Stream.of(
                new Request.Set(SIGNAL, Blob.of("1")),
                new Request.MultiSet(List.of("/other", SIGNAL), List.of(Blob.EMPTY, Blob.EMPTY)),
                new Request.Append(SIGNAL, Blob.of("1")),
                new Request.QueuePush(SIGNAL, Blob.of("1")),
                new Request.CompareSet(SIGNAL, Blob.EMPTY, Blob.of("1")),
                new Request.Add(SIGNAL, 0),
                new Request.Barrier(SIGNAL, 1));
    }

    @ParameterizedTest
    @MethodSource("waysToRaiseTheSignal")
    void aSignalFromAnotherNodeEndsTheCopy(Request raise) throws IOException {
        exchange();
        assertThat(costOfTenPolls(reader)).isOne();

        changeElsewhere(raise);

        assertThat(reader.check(SIGNAL)).isTrue();
    }

    @Test
    void anAddressThatIsOverwrittenOrDeletedEndsTheCopy() throws IOException {
        exchange();
        reader.get(address(0));
        changeElsewhere(new Request.Set(address(2), Blob.of("new")));
        assertThat(reader.get(address(2))).isEqualTo(Blob.of("new"));

        changeElsewhere(new Request.DeleteKey(address(3)));
        assertThat(reader.call(new Request.Get(address(3)))).isEqualTo(new Reply.Value(Blob.EMPTY));
    }

    @Test
    void aRankSeesItsOwnWriteAtOnce() throws IOException {
        exchange();
        for (int round = 0; round < 200; round++) {
            assertThat(reader.check(SIGNAL)).isFalse();
            reader.set(SIGNAL, Blob.EMPTY);
            assertThat(reader.check(SIGNAL)).isTrue();
            reader.call(new Request.DeleteKey(SIGNAL));
        }
    }

    @Test
    void aCopyNeverOvertakesAReplyThatIsOwed() throws IOException {
        exchange();
        Request add = new Request.Add("/n", 1);
        for (int round = 1; round <= 200; round++) {
            reader.send(POLL);
            reader.send(add);
            assertThat(reader.receive(POLL)).isEqualTo(Reply.Status.NOT_READY);
            reader.send(POLL);
            assertThat(reader.receive(add)).isEqualTo(new Reply.Count(round));
            assertThat(reader.receive(POLL)).isEqualTo(Reply.Status.NOT_READY);
        }
    }

    private StoreClient connect(int rank, Dialect dialect) throws IOException {
        StoreClient client = StoreClient.open(ports.get(rank), dialect, PATIENCE);
        ranks.add(client);
        if (dialect == Dialect.V2_2) {
            client.greet(100 + rank);
        }
        return client;
    }

    /** Each rank waits for another's address, which counts as an exchange and earns no loan. */
    private void exchange() throws IOException {
        for (int rank = 0; rank < RANKS; rank++) {
            ranks.get(rank).call(new Request.Wait(List.of(address((rank + 1) % RANKS))));
        }
    }

    /** Returns once the reader's agent has heard what the change caused. A check leaves its copies as they are. */
    private void changeElsewhere(Request change) throws IOException {
        if (WholeRequests.hasReply(change)) {
            elsewhere.call(change);
        } else {
            elsewhere.send(change);
        }
        elsewhere.add("/n", 1);
        ranks.get(0).check("/n");
    }

    private double costOfTenPolls(StoreClient watchdog) throws IOException {
        double before = requests("check");
        for (int i = 0; i < 10; i++) {
            assertThat(watchdog.check(SIGNAL)).isFalse();
        }
        return requests("check") - before;
    }

    private double requests(String operation) {
        return server.stores
                .telemetry()
                .counters()
                .counter("muster.requests", "operation", operation)
                .count();
    }

    private double requests() {
        return Stream.of("add", "check", "get", "wait")
                .mapToDouble(this::requests)
                .sum();
    }

    private static String address(int rank) {
        return "/default_pg/0//cpu//0/" + rank;
    }
}
