package dev.muster.it.faults;

import static dev.muster.it.faults.Peer.repeat;
import static dev.muster.it.faults.Peer.value;
import static dev.muster.it.faults.Peer.wire;
import static dev.muster.it.faults.Reports.refusals;
import static dev.muster.it.faults.Reports.usedBytes;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Slow;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Hundreds of greedy clients on a 192 MiB heap, with default flags and a real job in the same store. The launcher uses
 * the serial collector, and a bare {@code java -jar} G1, which wastes more.
 */
@ParameterizedClass
@ValueSource(strings = {"-XX:+UseSerialGC", "-XX:+UseG1GC"})
@Slow
class SmallHeapIT {
    private static final int CLIENTS = 300;
    private static final int MIB = 1 << 20;

    private static final Lab lab = new Lab();
    private static MusterProcess muster;
    private static SteadyJob job;

    @Parameter
    String collector;

    private Crowd crowd;
    private double refusedBefore;

    @BeforeParameterizedClassInvocation
    static void start(String collector) {
        muster = lab.muster()
                .jvm("-Xmx192m", collector, "-XX:TieredStopAtLevel=1", "-XX:+ExitOnOutOfMemoryError")
                .fullSpeed()
                .start();
        job = new SteadyJob(lab, muster);
    }

    @AfterParameterizedClassInvocation(injectArguments = false)
    static void stop() {
        lab.close();
    }

    @BeforeEach
    void gather() {
        crowd = new Crowd(muster.socketAddress());
        refusedBefore = refusals(muster, "server-bytes");
    }

    @AfterEach
    void othersAreStillServedAndAllMemoryComesBack() throws IOException {
        try (StoreClient newcomer = muster.client()) {
            newcomer.set("/newcomer", Blob.of("answered"));
            assertThat(newcomer.get("/newcomer")).isEqualTo(Blob.of("answered"));
            job.assertFormsANewGroup();
            muster.get("/api/v1/stores");
            assertThat((double) usedBytes(muster)).isLessThanOrEqualTo(muster.metric("muster_max_bytes"));
            assertThat(muster.log()).doesNotContain("OutOfMemoryError", "Java had no room");
        } finally {
            crowd.close();
            eventually().until(() -> muster.metric("muster_connections") <= 8);
            muster.post("/api/v1/stores/default/reset");
        }
        eventually().untilAsserted(() -> assertThat(usedBytes(muster)).isLessThan(MIB));
    }

    @Test
    void announceLargeValues() throws IOException {
        for (int i = 0; i < CLIENTS; i++) {
            crowd.add().send(Peer.announcement("/large", 200 * MIB));
        }

        eventually().until(() -> muster.metric("muster_connections") > CLIENTS);
        assertThat(usedBytes(muster)).isLessThan(2 * MIB);
        assertThat(refusals(muster, "server-bytes")).isEqualTo(refusedBefore);
    }

    @Test
    void sendHalfOfALargeValue() throws IOException {
        byte[] half = new byte[MIB];
        for (int i = 0; i < CLIENTS; i++) {
            Peer peer = crowd.add();
            peer.send(Peer.announcement("/large", 2 * MIB));
            peer.send(half);
        }

        assertTheBudgetWasReached();
    }

    @Test
    void neverRead() throws IOException {
        assertThat(crowd.add().survives(new Request.Set("/value", value(MIB)))).isTrue();
        for (int i = 0; i < CLIENTS; i++) {
            // A MULTI_GET's reply is not shared, and this one is more than the kernel takes.
            Request ask =
                    i % 4 == 0 ? new Request.MultiGet(Collections.nCopies(6, "/value")) : new Request.Get("/value");
            crowd.add().send(repeat(wire(ask), 500));
        }

        assertTheBudgetWasReached();
    }

    /** Just over half of a region of G1, and just over a whole one, are the sizes that waste most. */
    @ParameterizedTest
    @ValueSource(ints = {0, 1000, 16_000, MIB / 2, MIB})
    void storeValues(int size) throws IOException {
        Blob value = value(size);
        fill(Math.max(1, 16_384 / (size + 32)), serial -> new Request.Set("/" + serial, value));
    }

    @Test
    void append() throws IOException {
        Blob tail = value(10_000);
        fill(20, serial -> new Request.Append("/" + serial / 100, tail));
    }

    @Test
    void pushOntoQueues() throws IOException {
        Blob item = value(10);
        fill(1000, serial -> new Request.QueuePush("/queue", item));
    }

    @Test
    void waitOnLongListsOfKeys() throws IOException {
        for (int i = 0; i < CLIENTS; i++) {
            String prefix = "/" + i + "/";
            List<String> keys =
                    IntStream.range(0, 6000).mapToObj(key -> prefix + key).toList();
            crowd.add().send(new Request.Wait(keys));
        }

        assertTheBudgetWasReached();
    }

    /** A run ends with its connection, so these stop short of being refused, and stay. */
    @Test
    void openRuns() throws IOException {
        double bulk = muster.metric("muster_max_bytes") * 13 / 16;
        for (int i = 0; usedBytes(muster) < bulk - 4 * MIB; i++) {
            String prefix = "/" + i + "-";
            List<Request.Set> addresses = IntStream.range(0, 1000)
                    .mapToObj(run -> new Request.Set(prefix + run + "/0//cpu//0/0", Blob.EMPTY))
                    .toList();
            Peer peer = crowd.add();
            assertThat(peer.answersPing(4242) && peer.survives(wire(addresses))).isTrue();
        }
        // Closed runs cost more to diagnose.
        muster.post("/api/v1/stores/default/reset");
    }

    /** Each client in turn writes until it is refused. */
    private void fill(int requestsPerWrite, IntFunction<Request> request) throws IOException {
        int serial = 0;
        for (int i = 0; i < CLIENTS; i++) {
            Peer peer = crowd.add();
            do {
                serial += requestsPerWrite;
            } while (peer.survives(wire(IntStream.range(serial, serial + requestsPerWrite)
                    .mapToObj(request)
                    .toList())));
        }
        assertThat(refusals(muster, "server-bytes")).isEqualTo(refusedBefore + CLIENTS);
        assertThat((double) usedBytes(muster)).isGreaterThan(muster.metric("muster_max_bytes") * 3 / 4);
    }

    private void assertTheBudgetWasReached() {
        eventually().until(() -> refusals(muster, "server-bytes") > refusedBefore);
    }
}
