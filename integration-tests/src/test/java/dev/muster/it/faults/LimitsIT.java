package dev.muster.it.faults;

import static dev.muster.it.faults.Peer.value;
import static dev.muster.it.faults.Reports.assertRefusal;
import static dev.muster.it.faults.Reports.refusals;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Both sides of each limit, on one server that serves a real job all the while. */
class LimitsIT {
    private static final int KIB = 1024;
    private static final int KEY_BYTES = 300;
    private static final int VALUE_BYTES = 64 * KIB;
    private static final int KEYS = 50;
    private static final int QUEUE_ITEMS = 20;
    private static final int CONNECTIONS = 40;
    private static final int RUNS = 5;
    private static final int LEASES = 3;
    private static final int STORE_BYTES = 2048 * KIB;
    private static final int SERVER_BYTES = 3072 * KIB;

    private static final Lab shared = new Lab();
    private static MusterProcess muster;
    private static SteadyJob job;
    private static double jobConnections;

    @RegisterExtension
    final Lab lab = new Lab();

    private StoreClient witness;

    @BeforeAll
    static void startServerAndJob() {
        muster = shared.muster(
                        "--max-key-length=" + KEY_BYTES,
                        "--max-value-size=" + VALUE_BYTES,
                        "--max-keys-per-request=" + KEYS,
                        "--max-queue-length=" + QUEUE_ITEMS,
                        "--max-connections=" + CONNECTIONS,
                        "--max-runs=" + RUNS,
                        "--max-leases=" + LEASES,
                        "--max-store-bytes=" + STORE_BYTES,
                        "--max-bytes=" + SERVER_BYTES,
                        "--lease-ports=" + Ports.range(10))
                .start();
        job = new SteadyJob(shared, muster);
        jobConnections = muster.metric("muster_connections");
    }

    @BeforeEach
    void connectAWitness() {
        witness = muster.client();
    }

    @AfterEach
    void theJobIsUnharmed() throws IOException {
        job.assertHealthy();
        witness.close();
        for (int i = 0; i <= LEASES; i++) {
            muster.request("DELETE", "/api/v1/stores/s" + i, "");
        }
        eventually().until(() -> muster.metric("muster_connections") == jobConnections);
    }

    @AfterAll
    static void stop() {
        try (shared) {
            muster.assertNoLeak();
        }
    }

    @Test
    void keyLength() throws IOException {
        String longest = "k".repeat(KEY_BYTES);

        assertBoundary(new Request.Set(longest, Blob.EMPTY), new Request.Set(longest + "k", Blob.EMPTY));

        assertThat(witness.check(longest)).isTrue();
        assertRefusal(muster, "key-length", "limit is " + KEY_BYTES, "--max-key-length");
    }

    @Test
    void valueSize() throws IOException {
        assertBoundary(new Request.Set("/v", value(VALUE_BYTES)), new Request.Set("/v", value(VALUE_BYTES + 1)));

        assertThat(witness.get("/v").length()).isEqualTo(VALUE_BYTES);
        assertRefusal(muster, "value-size", "limit is " + VALUE_BYTES, "--max-value-size");
    }

    @Test
    void valueSizeByAppending() throws IOException {
        double before = refusals(muster, "value-size");
        witness.set("/grown", value(VALUE_BYTES - 1));
        witness.get("/grown");

        assertBoundary(new Request.Append("/grown", value(1)), new Request.Append("/grown", value(1)));

        assertThat(witness.get("/grown").length()).isEqualTo(VALUE_BYTES);
        assertThat(refusals(muster, "value-size")).isEqualTo(before + 1);
    }

    @Test
    void keysInOneRequest() throws IOException {
        assertBoundary(batch("/most", KEYS, 1), batch("/more", KEYS + 1, 1));

        assertThat(witness.check("/most0", "/most" + (KEYS - 1))).isTrue();
        assertThat(witness.check("/more0")).isFalse();
        assertRefusal(muster, "keys-per-request", "limit is " + KEYS, "--max-keys-per-request");
    }

    @Test
    void aBatchWhoseLastPairIsTooLargeSetsNothing() throws IOException {
        List<String> keys = List.of("/first", "/last");
        try (Peer peer = Peer.greeted(muster.socketAddress())) {
            assertThat(peer.survives(new Request.MultiSet(keys, List.of(value(1), value(VALUE_BYTES + 1)))))
                    .isFalse();
        }
        assertThat(witness.check("/first")).isFalse();
    }

    @Test
    void queueLength() throws IOException {
        Request push = new Request.QueuePush("/queue", value(1));
        for (int i = 1; i < QUEUE_ITEMS; i++) {
            witness.send(push);
        }
        witness.check("/queue");

        assertBoundary(push, push);

        assertThat(witness.call(new Request.QueueLen("/queue"))).isEqualTo(new Reply.Count(QUEUE_ITEMS));
        assertRefusal(muster, "queue-length", "limit is " + QUEUE_ITEMS, "--max-queue-length");
    }

    @Test
    void connections() throws IOException {
        try (Crowd crowd = new Crowd(muster.socketAddress())) {
            for (double open = jobConnections + job.silentConnections() + 1; open < CONNECTIONS; open++) {
                assertThat(crowd.add().survives(new Request.Set("/in", Blob.EMPTY)))
                        .isTrue();
            }

            assertThat(crowd.add().survives(new Request.Set("/out", Blob.EMPTY)))
                    .isFalse();
            Console python = lab.console(Torch.newest());
            assertThat(python.fail("connect(%d, timeout=3600, world_size=2)".formatted(muster.port())))
                    .matches(Reports.CLOSED);
            assertRefusal(muster, "connections", "limit is " + CONNECTIONS, "--max-connections");
            job.assertFormsANewGroup();

            crowd.peers.get(0).close();
            eventually().until(() -> crowd.add().survives(new Request.Set("/in", Blob.EMPTY)));
        }
        assertThat(witness.check("/out")).isFalse();
    }

    @Test
    void runs() throws IOException {
        try (Crowd crowd = new Crowd(muster.socketAddress())) {
            // The job's own run is the first.
            for (int run = 2; run <= RUNS + 1; run++) {
                Request address = new Request.Set("/prefix" + run + "/0//cpu//0/0", value(100));
                assertThat(crowd.add().survives(address)).as("run %d", run).isEqualTo(run <= RUNS);
            }
            assertRefusal(muster, "runs", "limit is " + RUNS, "--max-runs");
            job.assertFormsANewGroup();
        }
    }

    @Test
    void leases() {
        for (int i = 0; i < LEASES; i++) {
            muster.lease("s" + i);
        }

        MusterProcess.Response refused = muster.request("PUT", "/api/v1/stores/s" + LEASES, "");

        assertThat(refused.status()).isGreaterThanOrEqualTo(400);
        assertThat(refused.body()).contains("--max-leases");
        assertRefusal(muster, "leases", " " + LEASES + " ", "--max-leases");
    }

    @Test
    void bytesOfOneStoreAndThenOfTheServer() throws IOException {
        InetSocketAddress first = muster.lease("s0");
        long before = Reports.usedBytes(muster);

        assertThat(fill(first)).isBetween(STORE_BYTES * 3 / 4, STORE_BYTES * 13 / 16);
        assertRefusal(muster, "store-bytes", "limit is " + STORE_BYTES, "--max-store-bytes");
        assertThat(refusals(muster, "server-bytes")).isZero();
        witness.set("/elsewhere", value(VALUE_BYTES));
        assertThat(witness.get("/elsewhere").length()).isEqualTo(VALUE_BYTES);
        try (StoreClient reader = StoreClient.connect(first, Wait.PATIENCE)) {
            assertThat(reader.get("/filler0").length())
                    .as("a full store can be read")
                    .isEqualTo(32 * KIB);
        }

        assertThat(fill(muster.lease("s1"))).isBetween(256 * KIB, SERVER_BYTES - STORE_BYTES);
        assertRefusal(muster, "server-bytes", "limit is " + SERVER_BYTES, "--max-bytes");
        job.assertFormsANewGroup();

        muster.request("DELETE", "/api/v1/stores/s0", "");
        muster.request("DELETE", "/api/v1/stores/s1", "");
        assertThat(Reports.usedBytes(muster)).isLessThan(before + 4 * VALUE_BYTES);
    }

    @Test
    void aBatchThatWouldOverfillTheStoreSetsNothing() throws IOException {
        InetSocketAddress store = muster.lease("s0");
        int stored = fill(store);
        try (StoreClient reader = StoreClient.connect(store, Wait.PATIENCE);
                Peer peer = Peer.greeted(store)) {
            // Room to receive the batch, but not to keep it, which takes more.
            reader.call(new Request.DeleteKey("/filler0"));
            int batches = 0;
            while (peer.survives(batch("/batch" + batches + "/", KEYS, 1))) {
                batches++;
            }

            assertThat(batches).isPositive();
            assertThat(reader.call(new Request.NumKeys()))
                    .isEqualTo(new Reply.Count(stored / (32 * KIB) - 1 + (long) batches * KEYS));
        }
    }

    @Test
    void aReplyThatJavaCannotAllocateCostsOnlyItsReader() throws IOException {
        MusterProcess cramped = lab.muster().jvm("-XX:MaxDirectMemorySize=8m").start();
        try (Peer reader = Peer.greeted(cramped.socketAddress());
                StoreClient writer = cramped.client()) {
            writer.set("/large", value(9 * KIB * KIB));
            writer.check("/large");

            reader.send(new Request.Get("/large"));

            assertThat(reader.read(1)).isEmpty();
            assertRefusal(cramped, "server-bytes", "MaxDirectMemorySize");
            assertThat(writer.add("/n", 1)).isEqualTo(1);
        }
    }

    /** On a server of its own, with every default. */
    @TorchTest(only = "2.14")
    void theDefaultsTakeMoreThanPyTorchsServerDoes(Torch torch) {
        Console python = lab.console(torch);
        python.run("store = connect(%d)"
                .formatted(lab.muster().jvm("-Xmx512m").fullSpeed().start().port()));

        python.run("big = os.urandom(1 << 20) * 64; store.set('k' * 8192, big)");
        python.run("keys = [str(i) for i in range(131073)]; store.multi_set(keys, keys)");

        assertThat(python.run("store.get('k' * 8192) == big")).isEqualTo("True");
        assertThat(python.run("store.multi_get(keys) == [key.encode() for key in keys]"))
                .isEqualTo("True");
    }

    private static void assertBoundary(Request within, Request beyond) throws IOException {
        try (Peer peer = Peer.greeted(muster.socketAddress())) {
            assertThat(peer.survives(within)).as("at the limit").isTrue();
            assertThat(peer.survives(beyond)).as("past the limit").isFalse();
        }
    }

    private static Request batch(String prefix, int keys, int valueBytes) {
        return new Request.MultiSet(
                IntStream.range(0, keys).mapToObj(i -> prefix + i).toList(),
                Collections.nCopies(keys, value(valueBytes)));
    }

    /** Stores values until it is refused, and returns their bytes. */
    private static int fill(InetSocketAddress store) throws IOException {
        try (Peer peer = Peer.greeted(store)) {
            int count = 0;
            while (peer.survives(new Request.Set("/filler" + count, value(32 * KIB)))) {
                assertThat(++count * 32 * KIB).isLessThan(SERVER_BYTES);
            }
            return count * 32 * KIB;
        }
    }
}
