package dev.muster.it.faults;

import static dev.muster.it.faults.Peer.repeat;
import static dev.muster.it.faults.Peer.value;
import static dev.muster.it.faults.Peer.wire;
import static dev.muster.it.faults.Reports.usedBytes;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Clients that do not read, stop half-way or ask for much at once, on epoll and on NIO. */
@ParameterizedClass(name = "NIO: {0}")
@ValueSource(booleans = {false, true})
class SlowClientsIT {
    private static final int MIB = 1 << 20;

    private static final Lab lab = new Lab();
    private static MusterProcess muster;

    @Parameter
    boolean nio;

    private StoreClient other;

    @BeforeParameterizedClassInvocation
    static void start(boolean nio) {
        muster = lab.muster().jvm("-Dio.netty.transport.noNative=" + nio).start();
    }

    @AfterParameterizedClassInvocation(injectArguments = false)
    static void stop() {
        try (lab) {
            muster.assertNoLeak();
        }
    }

    @BeforeEach
    void connect() {
        other = muster.client();
    }

    @AfterEach
    void everyByteIsGivenBack() throws IOException {
        other.close();
        eventually().until(() -> muster.metric("muster_connections") == 0);
        muster.post("/api/v1/stores/default/reset");
        eventually().untilAsserted(() -> assertThat(usedBytes(muster)).isZero());
        assertThat(muster.metric("muster_refusals_total")).isZero();
    }

    @Test
    void aClientThatDoesNotReadIsPausedAndLaterGetsEveryReplyInOrder() throws IOException {
        // Replies below 8 KiB are batched, and larger ones shared, so both ways are tried.
        for (int size : new int[] {7000, 200_000}) {
            int pairs = 12 * MIB / size;
            String counter = "/asked" + size;
            store("/value", size);
            try (Peer peer = Peer.greeted(muster.socketAddress())) {
                byte[] pair = wire(new Request.Get("/value"), new Request.Add(counter, 1));
                peer.send(repeat(pair, pairs));

                assertThat(awaitPause(counter)).isLessThan(pairs);
                assertThat(usedBytes(muster)).isLessThan(MIB);

                for (long asked = 1; asked <= pairs; asked++) {
                    assertThat(peer.readLong()).isEqualTo(size);
                    assertThat(peer.read(size).length).isEqualTo(size);
                    assertThat(peer.readLong()).isEqualTo(asked);
                }
                assertThat(peer.survives()).isTrue();
            }
        }
    }

    @Test
    void readersOfOneValueShareOneCopyWhichOutlivesTheValue() throws IOException {
        store("/value", 16 * MIB);
        try (Crowd crowd = new Crowd(muster.socketAddress())) {
            for (int i = 0; i < 10; i++) {
                Peer reader = crowd.add();
                reader.send(new Request.Get("/value"));
                assertThat(reader.readLong()).isEqualTo(16 * MIB);
            }
            assertThat(usedBytes(muster)).isBetween(32L * MIB, 33L * MIB);

            other.call(new Request.DeleteKey("/value"));

            assertThat(usedBytes(muster)).isBetween(16L * MIB, 17L * MIB);
            assertThat(crowd.peers.get(0).read(16 * MIB).length).isEqualTo(16 * MIB);
        }
    }

    @Test
    void aHalfSentRequestIsCountedAsItArrivesAndHoldsNobodyUp() throws IOException {
        try (Peer peer = Peer.greeted(muster.socketAddress())) {
            peer.send(Peer.announcement("/half", 100 * MIB));
            assertThat(other.check("/half")).isFalse();
            assertThat(usedBytes(muster)).isLessThan(MIB / 16);

            peer.send(new byte[3 * MIB]);

            eventually().untilAsserted(() -> assertThat(usedBytes(muster)).isBetween(3L * MIB, 7L * MIB));
            assertThat(other.check("/half")).isFalse();
        }
    }

    @Test
    void appendedBytesAreCounted() throws IOException {
        for (int i = 0; i < 200; i++) {
            other.send(new Request.Append("/grown", value(10_000)));
        }
        other.check("/grown");

        assertThat(usedBytes(muster)).isBetween(2_000_000L, 2_600_000L);
    }

    /** Shown by order, not by a clock: two clients' requests wait in their sockets, and their counts interleave. */
    @Test
    void longRunsOfCostlyRequestsTakeTurns() throws IOException {
        int each = 32;
        try (Crowd crowd = new Crowd(muster.socketAddress())) {
            List<byte[]> bursts = new ArrayList<>();
            for (int client = 0; client < 2; client++) {
                List<Request> burst = new ArrayList<>();
                for (int i = 0; i < each; i++) {
                    // Reading this number is slow, though the request and its reply are small.
                    other.set(client + "/" + i, Blob.of("0".repeat(2 * MIB)));
                    burst.addAll(List.of(new Request.Add(client + "/" + i, 0), new Request.Add("/n", 1)));
                }
                bursts.add(wire(burst));
                assertThat(crowd.add().survives()).isTrue();
            }
            other.check("/n");
            muster.process().signal("STOP");
            crowd.peers.get(0).send(bursts.get(0));
            crowd.peers.get(1).send(bursts.get(1));
            muster.process().signal("CONT");

            for (Peer peer : crowd.peers) {
                long last = 0;
                for (int reply = 0; reply < 2 * each; reply++) {
                    last = peer.readLong();
                }
                assertThat(last).as("the count when it finished").isGreaterThan(each);
            }
        }
    }

    /** SET has no reply, so PyTorch's last writes are often still unread when it exits. */
    @Test
    void whatAClientWroteBeforeLeavingIsApplied() throws IOException {
        int count = 100_000;
        try (Socket socket = new Socket(muster.address(), muster.port())) {
            socket.getOutputStream().write(wire(new Request.Validate()));
            socket.getOutputStream().write(repeat(wire(new Request.Append("/log", value(1))), count));
            socket.getOutputStream().write(wire(new Request.Set("/last", Blob.EMPTY)));
        }

        other.get("/last");
        assertThat(other.get("/log").length()).isEqualTo(count);
    }

    @Test
    void aPausedClientThatIsKilledLeavesNothingBehind() throws IOException {
        store("/value", MIB);
        try (Peer peer = Peer.greeted(muster.socketAddress())) {
            peer.send(repeat(wire(new Request.Get("/value"), new Request.Add("/asked", 1)), 100));
            awaitPause("/asked");
        }
    }

    private void store(String key, int size) throws IOException {
        other.set(key, value(size));
        other.check(key);
    }

    /** A client that is not paused gets a turn between any two of the other's requests. */
    private long awaitPause(String counter) throws IOException {
        other.get(counter);
        long count = 0;
        for (int unchanged = 0; unchanged < 50; ) {
            long now = other.add(counter, 0);
            unchanged = now == count ? unchanged + 1 : 0;
            count = now;
        }
        return count;
    }
}
