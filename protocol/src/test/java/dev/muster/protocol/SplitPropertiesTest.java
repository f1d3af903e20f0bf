package dev.muster.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;

class SplitPropertiesTest {
    record Conversation(Dialect dialect, List<Request> requests) {}

    @Property(seed = "20240229", tries = 1000)
    void anySplitOfAValidStreamGivesTheSameRequests(
            @ForAll("conversations") Conversation conversation, @ForAll("segmentSizes") List<Integer> sizes) {
        try (Feed feed = new Feed()) {
            int segments = 0;
            for (byte[] burst : bursts(conversation)) {
                int from = 0;
                while (from < burst.length) {
                    int to = Math.min(burst.length, from + sizes.get(segments++ % sizes.size()));
                    feed.bytes(burst, from, to);
                    from = to;
                }
                feed.silence();
            }
            assertThat(feed.requests).isEqualTo(conversation.requests);
            assertThat(feed.reserved).isZero();
        }
    }

    @Property(seed = "20240301", tries = 500)
    void aStreamThatEndsAnywhereGivesItsWholeRequestsAndLeaksNothing(
            @ForAll("conversations") Conversation conversation, @ForAll int position) {
        byte[] burst = bursts(conversation).get(0);
        int end = Math.floorMod(position, burst.length);
        List<Request> whole = new ArrayList<>();
        int length = 0;
        for (Request request : conversation.requests) {
            length += Feed.wire(conversation.dialect, request).length;
            if (length <= end) {
                whole.add(request);
            }
        }
        try (Feed feed = new Feed()) {
            assertThat(feed.bytes(burst, 0, end).requests).isEqualTo(whole);
        }
    }

    @Provide
    Arbitrary<List<Integer>> segmentSizes() {
        Arbitrary<Integer> size = Arbitraries.oneOf(
                Arbitraries.integers().between(1, 12), Arbitraries.integers().between(1, 20_000));
        return size.list().ofMinSize(1).ofMaxSize(8);
    }

    @Provide
    Arbitrary<Conversation> conversations() {
        return Arbitraries.of(Dialect.class).flatMap(dialect -> {
            Request opening = dialect == Dialect.V2_2 ? new Request.Validate() : new Request.Add("init/", 1);
            return Arbitraries.of(Operation.class)
                    .filter(operation -> operation != Operation.VALIDATE && dialect.supports(operation))
                    .flatMap(SplitPropertiesTest::requests)
                    .list()
                    .ofMaxSize(12)
                    .map(rest -> new Conversation(
                            dialect,
                            Stream.concat(Stream.of(opening), rest.stream()).toList()));
        });
    }

    /** Everything goes out back to back, except that a client of 1.9 to 2.0 awaits the answer to a delete. */
    private static List<byte[]> bursts(Conversation conversation) {
        List<byte[]> bursts = new ArrayList<>();
        List<Request> pending = new ArrayList<>();
        for (Request request : conversation.requests) {
            pending.add(request);
            if (conversation.dialect == Dialect.V1_9 && request instanceof Request.DeleteKey) {
                bursts.add(Feed.wire(conversation.dialect, pending));
                pending.clear();
            }
        }
        bursts.add(Feed.wire(conversation.dialect, pending));
        return bursts;
    }

    private static Arbitrary<Request> requests(Operation operation) {
        Arbitrary<String> key = Arbitraries.strings().withCharRange('\0', 'ÿ').ofMaxLength(40);
        Arbitrary<Blob> value = Arbitraries.oneOf(
                Arbitraries.bytes().array(byte[].class).ofMaxSize(20).map(Blob::of),
                Arbitraries.integers().between(0, 4000).map(n -> Blob.of("abc".repeat(n))));
        // Long lists that are alike, or nearly so, take the decoder's short cut.
        Arbitrary<List<String>> keys = Arbitraries.oneOf(
                key.list().ofMaxSize(5),
                Arbitraries.of(-1, -1, 0, 9, 15)
                        .map(odd -> IntStream.range(0, 16)
                                .mapToObj(i -> i == odd ? "/odd one" : "/" + i)
                                .toList()));
        return switch (operation) {
            case VALIDATE -> Arbitraries.just(new Request.Validate());
            case NUM_KEYS -> Arbitraries.just(new Request.NumKeys());
            case CANCEL_WAIT -> Arbitraries.just(new Request.CancelWait());
            case LIST_KEYS -> Arbitraries.just(new Request.ListKeys());
            case PING -> Arbitraries.integers().map(Request.Ping::new);
            case GET -> key.map(Request.Get::new);
            case DELETE_KEY -> key.map(Request.DeleteKey::new);
            case QUEUE_POP -> key.map(Request.QueuePop::new);
            case QUEUE_LEN -> key.map(Request.QueueLen::new);
            case SET -> Combinators.combine(key, value).as(Request.Set::new);
            case APPEND -> Combinators.combine(key, value).as(Request.Append::new);
            case QUEUE_PUSH -> Combinators.combine(key, value).as(Request.QueuePush::new);
            case COMPARE_SET -> Combinators.combine(key, value, value).as(Request.CompareSet::new);
            case ADD -> Combinators.combine(key, Arbitraries.longs()).as(Request.Add::new);
            case BARRIER -> Combinators.combine(key, Arbitraries.longs()).as(Request.Barrier::new);
            case CHECK -> keys.map(Request.Check::new);
            case WAIT -> keys.map(Request.Wait::new);
            case MULTI_GET -> keys.map(Request.MultiGet::new);
            case MULTI_SET ->
                keys.flatMap(
                        names -> value.list().ofSize(names.size()).map(values -> new Request.MultiSet(names, values)));
        };
    }
}
