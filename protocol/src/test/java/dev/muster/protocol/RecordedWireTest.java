package dev.muster.protocol;

import static dev.muster.protocol.Reply.Status.NOT_READY;
import static dev.muster.protocol.Reply.Status.READY;
import static dev.muster.protocol.Reply.Status.WAIT_CANCELLED;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** Holds the codec to what real clients and PyTorch's own server sent. {@code record_wire.py} makes the fixtures. */
class RecordedWireTest {
    static final List<String> RELEASES = List.of(
            "1.8", "1.9", "1.10", "1.11", "1.12", "1.13", "2.0", "2.1", "2.3", "2.4", "2.5", "2.6", "2.7", "2.8", "2.9",
            "2.10", "2.14");

    private static final Set<Operation> UNANSWERED =
            EnumSet.of(Operation.VALIDATE, Operation.SET, Operation.APPEND, Operation.MULTI_SET, Operation.QUEUE_PUSH);
    private static final HexFormat HEX = HexFormat.of();

    /** One call of the recorder: the bytes that were seen, and what they must mean. */
    private record Step(String name, String sent, String answered, List<Request> requests, List<Reply> replies) {}

    @ParameterizedTest
    @FieldSource("RELEASES")
    void decodesTheClientWhereverItsBytesAreSplit(String release) throws IOException {
        List<Step> steps = recording(release);
        int longest =
                steps.stream().mapToInt(step -> step.sent.length() / 2).max().orElseThrow();
        for (int cut = 0; cut <= longest; cut++) {
            try (Feed feed = new Feed()) {
                for (Step step : steps) {
                    byte[] sent = HEX.parseHex(step.sent);
                    feed.splitAt(sent, Math.min(cut, sent.length)).silence();
                }
                assertThat(feed.requests).as("cut at %d", cut).isEqualTo(requestsOf(steps));
                assertThat(feed.decoder.dialect()).isEqualTo(dialectOf(release));
            }
        }
    }

    @ParameterizedTest
    @FieldSource("RELEASES")
    void decodesEachCallByteByByteWithoutWaitingForTheNext(String release) throws IOException {
        try (Feed feed = new Feed()) {
            for (Step step : recording(release)) {
                feed.inSegments(HEX.parseHex(step.sent), 1);
                assertThat(feed.decoder.awaitsSilence())
                        .isEqualTo(dialectOf(release) == Dialect.V1_9 && step.name.equals("delete"));
                assertThat(feed.silence().requests).as(step.name).isEqualTo(step.requests);
                feed.requests.clear();
            }
        }
    }

    @ParameterizedTest
    @FieldSource("RELEASES")
    void encodesTheSameBytesAsPyTorch(String release) throws IOException {
        for (Step step : recording(release)) {
            assertThat(HEX.formatHex(Feed.wire(dialectOf(release), step.requests)))
                    .as(step.name)
                    .isEqualTo(step.sent);
            ByteBuf out = Unpooled.buffer();
            step.replies.forEach(reply -> Encoder.encode(reply, out));
            assertThat(ByteBufUtil.hexDump(out)).as(step.name).isEqualTo(step.answered);
            assertThat(step.replies.stream().mapToLong(Encoder::size).sum()).isEqualTo(out.readableBytes());
            out.release();
        }
    }

    @ParameterizedTest
    @FieldSource("RELEASES")
    void theJavaClientUnderstandsPyTorchsServer(String release) throws IOException {
        try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                StoreClient client = StoreClient.open(
                        (InetSocketAddress) listener.getLocalSocketAddress(),
                        dialectOf(release),
                        Duration.ofSeconds(60));
                Socket server = listener.accept()) {
            for (Step step : recording(release)) {
                server.getOutputStream().write(HEX.parseHex(step.answered));
                List<Reply> replies = new ArrayList<>();
                for (Request request : step.requests) {
                    client.send(request);
                    boolean timesOut = step.name.equals("timeout") && request instanceof Request.Wait;
                    if (!timesOut && !UNANSWERED.contains(request.operation())) {
                        replies.add(client.receive(request));
                    }
                }
                assertThat(replies).as(step.name).isEqualTo(step.replies);
                assertThat(HEX.formatHex(server.getInputStream().readNBytes(step.sent.length() / 2)))
                        .isEqualTo(step.sent);
            }
        }
    }

    @Test
    void theNewestRecordingHoldsEveryOperation() throws IOException {
        assertThat(requestsOf(recording("2.14")).stream().map(Request::operation))
                .contains(Operation.values());
    }

    private static List<Request> requestsOf(List<Step> steps) {
        return steps.stream().flatMap(step -> step.requests.stream()).toList();
    }

    private static Dialect dialectOf(String release) {
        int index = RELEASES.indexOf(release);
        int of21 = RELEASES.indexOf("2.1");
        return index == 0 ? Dialect.V1_8 : index < of21 ? Dialect.V1_9 : index == of21 ? Dialect.V2_1 : Dialect.V2_2;
    }

    private static List<Step> recording(String release) throws IOException {
        String text = Files.readString(Path.of("src/test/resources/wire", release + ".txt"));
        List<Step> steps = new ArrayList<>();
        for (String block : Stream.of(text.split("\n(?=[a-z])", -1)).skip(1).toList()) {
            String[] words = block.strip().split("\\s", -1);
            String answered = after("<", words);
            List<Object> meaning = words[0].equals("connect")
                    ? opening(release, Integer.parseInt(words[1]))
                    : meaning(words[0], release, answered);
            steps.add(new Step(
                    words[0], after(">", words), answered, only(Request.class, meaning), only(Reply.class, meaning)));
        }
        assertThat(steps).hasSizeGreaterThan(10);
        return steps;
    }

    private static String after(String mark, String[] words) {
        int index = List.of(words).indexOf(mark);
        return index < 0 ? "" : words[index + 1];
    }

    private static <T> List<T> only(Class<T> type, List<Object> messages) {
        return messages.stream().filter(type::isInstance).map(type::cast).toList();
    }

    private static List<Object> opening(String release, int pid) {
        List<Object> messages = new ArrayList<>();
        if (dialectOf(release) == Dialect.V2_2) {
            messages.add(new Request.Validate());
        }
        if (RELEASES.indexOf(release) >= RELEASES.indexOf("2.5")) {
            messages.addAll(List.of(new Request.Ping(pid), new Reply.Pong(pid)));
        }
        messages.addAll(List.of(new Request.Add("init/", 1), new Reply.Count(2)));
        return messages;
    }

    private static List<Object> meaning(String step, String release, String answered) {
        Blob binary = Blob.of(new byte[] {0, -1, 'v'});
        Reply one = new Reply.Value(Blob.of("one"));
        List<String> batch = List.of("/x", "/y", "/c");
        return switch (step) {
            case "set" -> List.of(new Request.Set("/k", binary));
            case "list_keys" ->
                List.of(
                        new Request.ListKeys(),
                        // The order is not defined.
                        new Reply.Keys(answered.endsWith("2f6b") ? List.of("init/", "/k") : List.of("/k", "init/")));
            case "get" -> List.of(waitFor("/k"), READY, new Request.Get("/k"), new Reply.Value(binary));
            case "set_empty" -> List.of(new Request.Set("/", Blob.EMPTY));
            // A key holds one character for each byte of its UTF-8.
            case "set_long" -> List.of(new Request.Set("/" + "Ã©".repeat(103), Blob.of("x".repeat(1500))));
            case "add" -> List.of(new Request.Add("/n", (1L << 40) + 1), new Reply.Count((1L << 40) + 1));
            case "add_negative" -> List.of(new Request.Add("/n", -(1L << 41)), new Reply.Count(1 - (1L << 40)));
            case "wait" -> List.of(waitFor("/k", "/n"), READY);
            case "num_keys" -> List.of(new Request.NumKeys(), new Reply.Count(5));
            case "delete" -> List.of(new Request.DeleteKey("/n"), new Reply.Count(1));
            case "delete_missing" -> List.of(new Request.DeleteKey("/n"), new Reply.Count(0));
            case "compare_set" -> List.of(new Request.CompareSet("/c", Blob.EMPTY, Blob.of("one")), one);
            case "compare_set_refused" -> List.of(new Request.CompareSet("/c", Blob.of("other"), Blob.of("two")), one);
            case "check" -> List.of(new Request.Check(List.of("/k", "/c")), READY);
            case "check_missing" -> List.of(new Request.Check(List.of("/n")), NOT_READY);
            case "append" -> List.of(new Request.Append("/c", Blob.of("+")));
            case "multi_set" -> List.of(new Request.MultiSet(List.of("/x", "/y"), List.of(Blob.of("1"), Blob.EMPTY)));
            case "multi_get" ->
                List.of(
                        new Request.Wait(batch),
                        READY,
                        new Request.MultiGet(batch),
                        new Reply.Values(List.of(Blob.of("1"), Blob.EMPTY, Blob.of("one+"))));
            case "queue_push" -> List.of(new Request.QueuePush("/q", Blob.of("item")));
            case "queue_len" -> List.of(new Request.QueueLen("/q"), new Reply.Count(1));
            case "queue_pop" ->
                List.of(waitFor("/q"), READY, new Request.QueuePop("/q"), new Reply.Popped(1, Blob.of("item")));
            case "queue_pop_empty" -> List.of(new Request.QueuePop("/q"), new Reply.Popped(0, Blob.EMPTY));
            case "barrier" -> List.of(new Request.Barrier("/b", 1), READY);
            case "timeout" ->
                RELEASES.indexOf(release) >= RELEASES.indexOf("2.1")
                        ? List.of(waitFor("/never"), new Request.CancelWait(), WAIT_CANCELLED)
                        : List.of(waitFor("/never"));
            default -> throw new AssertionError("unknown step " + step);
        };
    }

    private static Request waitFor(String... keys) {
        return new Request.Wait(List.of(keys));
    }
}
