package dev.muster.protocol;

import static dev.muster.protocol.Feed.wire;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.sun.management.ThreadMXBean;
import dev.muster.protocol.BadRequestException.Kind;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a client can make the decoder accept, and make it hold. */
class LimitsTest {
    private static final RequestDecoder.Limits TIGHT = new RequestDecoder.Limits(10, 20, 30);
    private static final RequestDecoder.Limits VAST = new RequestDecoder.Limits(1 << 23, 1 << 30, 1 << 30);
    private static final int MEBIBYTE = 1 << 20;

    private record Field(Kind kind, int limit, IntFunction<Request> ofSize) {
        @Override
        public String toString() {
            return kind + " in " + ofSize.apply(1);
        }
    }

    static Stream<Field> fields() {
        Stream<IntFunction<Request>> keys = Stream.of(
                n -> new Request.Get("k".repeat(n)),
                n -> new Request.Set("k".repeat(n), Blob.EMPTY),
                n -> new Request.Barrier("k".repeat(n), 1),
                n -> new Request.Wait(List.of("a", "k".repeat(n))),
                n -> new Request.MultiSet(List.of("k".repeat(n)), List.of(Blob.EMPTY)));
        Stream<IntFunction<Request>> values = Stream.of(
                n -> new Request.Set("k", value(n)),
                n -> new Request.Append("k", value(n)),
                n -> new Request.QueuePush("k", value(n)),
                n -> new Request.CompareSet("k", value(n), Blob.EMPTY),
                n -> new Request.CompareSet("k", Blob.EMPTY, value(n)),
                n -> new Request.MultiSet(List.of("k"), List.of(value(n))));
        Stream<IntFunction<Request>> counts = Stream.of(
                n -> new Request.Check(Collections.nCopies(n, "k")),
                n -> new Request.Wait(Collections.nCopies(n, "k")),
                n -> new Request.MultiGet(Collections.nCopies(n, "k")),
                n -> new Request.MultiSet(Collections.nCopies(n, "k"), Collections.nCopies(n, Blob.EMPTY)));
        return Stream.of(
                        keys.map(request -> new Field(Kind.KEY_TOO_LONG, TIGHT.keyBytes(), request)),
                        values.map(request -> new Field(Kind.VALUE_TOO_LARGE, TIGHT.valueBytes(), request)),
                        counts.map(request -> new Field(Kind.TOO_MANY_KEYS, TIGHT.keysPerRequest(), request)))
                .flatMap(group -> group);
    }

    @ParameterizedTest
    @MethodSource("fields")
    void zeroAndTheLimitAreAcceptedAndOneMoreIsNot(Field field) {
        try (Feed feed = Feed.greeted(TIGHT)) {
            List<Request> within = List.of(field.ofSize.apply(0), field.ofSize.apply(field.limit));
            assertThat(feed.bytes(wire(Dialect.V2_2, within)).requests).isEqualTo(within);

            BadRequestException refusal = catchThrowableOfType(
                    BadRequestException.class,
                    () -> feed.bytes(wire(Dialect.V2_2, field.ofSize.apply(field.limit + 1))));
            assertThat(refusal.kind()).isEqualTo(field.kind);
            assertThat(refusal).hasMessageContainingAll(" " + (field.limit + 1) + " ", "limit is " + field.limit);
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {-1, Long.MIN_VALUE, Long.MAX_VALUE, 1L << 31, (1L << 32) + 1})
    void aLengthThatOverflowsIsRefusedBeforeAnyBody(long length) {
        for (byte[] head :
                List.of(head(Operation.GET, length), head(Operation.SET, 0, length), head(Operation.WAIT, length))) {
            try (Feed feed = Feed.greeted(VAST)) {
                assertThatThrownBy(() -> feed.bytes(head))
                        .isInstanceOf(BadRequestException.class)
                        .hasMessageContaining(Long.toUnsignedString(length));
            }
        }
    }

    @Test
    void nothingIsAllocatedForAnAnnouncedLength() {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        for (byte[] head : List.of(
                head(Operation.GET, VAST.keyBytes(), 0),
                head(Operation.SET, 0, VAST.valueBytes(), 0),
                head(Operation.WAIT, VAST.keysPerRequest(), 0),
                head(Operation.MULTI_SET, VAST.keysPerRequest(), 0, 0))) {
            try (Feed feed = Feed.greeted(VAST)) {
                long before = threads.getCurrentThreadAllocatedBytes();
                feed.bytes(head);

                // The allowance is for loading classes.
                assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(VAST.keyBytes() / 2);
                assertThat(feed.mostReserved).isZero();
            }
        }
    }

    static Stream<Request> largeRequests() {
        List<String> keys = IntStream.range(0, 5000).mapToObj(i -> "/key" + i).toList();
        return Stream.of(
                new Request.Set("k", value(MEBIBYTE)),
                new Request.CompareSet("k", value(MEBIBYTE), value(MEBIBYTE)),
                new Request.MultiSet(keys, Collections.nCopies(keys.size(), value(200))),
                new Request.Wait(Collections.nCopies(500, "k".repeat(4000))));
    }

    @ParameterizedTest(name = "{index}")
    @MethodSource("largeRequests")
    void theMeterFollowsTheBytesReceivedUntilTheRequestIsWhole(Request request) {
        byte[] bytes = wire(Dialect.V2_2, request);
        try (Feed feed = Feed.greeted(Feed.ROOMY)) {
            int segment = 1500;
            int sent = 0;
            for (; sent + segment < bytes.length; sent += segment) {
                feed.bytes(bytes, sent, sent + segment);
                assertThat(feed.reserved).isBetween(sent - 1024L, 2L * sent + 16_384);
            }
            feed.bytes(bytes, sent, bytes.length);

            assertThat(feed.requests).containsExactly(request);
            assertThat(feed.reserved).isZero();
        }
    }

    @ParameterizedTest(name = "{index}")
    @MethodSource("largeRequests")
    void aRefusalByTheMeterStopsTheRequestAndClosingReleasesAll(Request request) {
        Feed feed = Feed.greeted(Feed.ROOMY);
        feed.budget = MEBIBYTE / 2;

        assertThatThrownBy(() -> feed.inSegments(wire(Dialect.V2_2, request), 1500))
                .isInstanceOf(Feed.OverBudget.class);
        assertThat(feed.reserved).isPositive();
        feed.decoder.close();
        feed.decoder.close();

        assertThat(feed.reserved).isZero();
        assertThat(feed.requests).isEmpty();
    }

    @Test
    void emptyKeysAreMeteredToo() {
        byte[] bytes = wire(Dialect.V2_2, new Request.Check(Collections.nCopies(10_001, "")));
        try (Feed feed = Feed.greeted(Feed.ROOMY)) {
            assertThat(feed.bytes(bytes, 0, bytes.length - 1).reserved).isGreaterThan(10_000L * 24);
        }
    }

    private static Blob value(int length) {
        return Blob.of(new byte[length]);
    }

    private static byte[] head(Operation operation, long... integers) {
        ByteBuffer head = ByteBuffer.allocate(1 + Long.BYTES * integers.length).order(ByteOrder.LITTLE_ENDIAN);
        head.put((byte) Dialect.V2_2.opcode(operation)).asLongBuffer().put(integers);
        return head.array();
    }
}
