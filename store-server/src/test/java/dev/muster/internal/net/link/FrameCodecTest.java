package dev.muster.internal.net.link;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Declaration.Address;
import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.RunResult.Outcome;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.protocol.Blob;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.handler.codec.CorruptedFrameException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

public class FrameCodecTest {
    private static final Address ADDRESS = new Address("localhost:29500", "node-a");
    private static final Incident CRASH =
            new Incident(Exit.CRASHED, new Worker("10.0.0.7", 0, 4242, 1, "node-a"), 1_700_000_000_000L, "why");
    /** In the order of the recording. */
    private static final List<Frame> FRAMES = List.of(
            new Frame.Open(3, 7),
            new Frame.Close(3),
            new Frame.Explain(9, 2),
            new Frame.Explanation(9, "Rank 1 never joined."),
            new Frame.Found(ADDRESS, "{}"),
            new Frame.Found(null, "{}"),
            new Frame.Farewell("stopping"),
            declare(Role.RANK, Hosting.HOSTS),
            declare(Role.LAUNCHER, Hosting.NEEDS_HOST),
            declare(Role.CLIENT, Hosting.HOSTED_ELSEWHERE),
            declare(Role.GUEST, Hosting.NEEDS_HOST),
            new Frame.Say(new Statement.Raised(7, "KeyError: 错")),
            new Frame.Say(new Statement.Leave(7, Exit.GOODBYE, "why")),
            new Frame.Say(new Statement.Leave(7, Exit.INIT_FAILED, "why")),
            new Frame.Say(new Statement.Leave(7, Exit.CRASHED, "why")),
            new Frame.Say(new Statement.Leave(7, Exit.STOPPED, "why")),
            new Frame.Say(new Statement.Restart(7)),
            new Frame.Say(new Statement.Release(7)),
            new Frame.Tell(new Notice.Seated(7, 2)),
            new Frame.Tell(new Notice.Ready(7)),
            new Frame.Tell(new Notice.Declined(7)),
            new Frame.Tell(new Notice.Refused(7, "RUNS", "full")),
            new Frame.Tell(new Notice.CutOff(7)),
            new Frame.Tell(new Notice.Progress(new RunResult(2, 4, Outcome.COMPLETED, false, null))),
            new Frame.Tell(new Notice.Progress(new RunResult(2, 4, Outcome.STOPPED, false, null))),
            new Frame.Tell(new Notice.Progress(new RunResult(2, 4, Outcome.UNFORMED, false, null))),
            new Frame.Tell(new Notice.Progress(new RunResult(2, 4, Outcome.FAILED, true, CRASH))),
            declare(Role.RANK, Hosting.OWN_STORE),
            new Frame.Stall(true),
            new Frame.Probe(Position.Detail.NONE),
            new Frame.Probe(Position.Detail.SITE),
            new Frame.Probe(Position.Detail.STACK),
            new Frame.Located(new Position(
                    2,
                    1,
                    Position.State.IN_CALL,
                    new Position.Stillness(5, 45_000, 46_000),
                    new Position.Call("recv", "1", List.of(3)),
                    new Position.Counts(Map.of("", 12L, "1", 3L), true),
                    new Position.Code(
                            new CodeLine("train.py", 88, "main"),
                            List.of(new CodeLine("c10d.py", 7, "recv"), new CodeLine("train.py", 88, "main")),
                            true))),
            located(Position.State.WORKING),
            located(Position.State.MAY_WAIT),
            located(Position.State.FROZEN),
            located(Position.State.SILENT),
            located(Position.State.LEFT),
            new Frame.Surveyed(),
            new Frame.Gpus(new Contexts(new RankId(2, 1), 1, List.of(new Contexts.Gpu(0, "GPU-11")))),
            located(Position.State.IN_BACKWARD),
            new Frame.CommandFailed(1, true, 42, "boom", false, false),
            new Frame.CommandFailed(143, true, 0, "", true, false),
            new Frame.Resume(0x0102030405060708L, true, 9, new Frame.Hello("nœud-a", -1)),
            new Frame.Resumed(
                    30_000, new RequestDecoder.Limits(65_536, 1 << 28, 262_144), List.of("a:29580", "[::1]:1")),
            new Frame.Numbered(10, new Frame.Close(3)),
            new Frame.Ack(10),
            new Frame.RequestPart(3, Frame.Part.MORE, Blob.of(new byte[] {1})),
            new Frame.RequestPart(3, Frame.Part.LAST, Blob.of(new byte[] {2})),
            new Frame.RequestPart(3, Frame.Part.READ, Blob.of(new byte[] {7})),
            new Frame.ReplyPart(3, 11, true, false, Blob.of(new byte[] {0, -1})),
            new Frame.Reject(3, Refusal.VALUE_SIZE, "why"),
            new Frame.Goodbye(),
            new Frame.Resume(1, false, 0, new Frame.Hello("a", -1, true, -1)),
            new Frame.Copy(2, "/k", Blob.of(new byte[] {0, -1})),
            new Frame.Copy(2, "/k", null),
            new Frame.Permit(3, 2, 40),
            new Frame.Recall(),
            new Frame.Resume(1, false, 0, new Frame.Hello("a", -1, true, 600_000)),
            new Frame.Lifeline(1, 40_000),
            new Frame.Outside(new Outsider(
                    "",
                    42,
                    Outsider.Phase.STARTING,
                    new Position(
                            0,
                            1,
                            Position.State.LEFT,
                            new Position.Stillness(1, 2, 3),
                            null,
                            Position.Counts.NONE,
                            Position.Code.HIDDEN,
                            new Clues(
                                    4,
                                    "KeyError: 3",
                                    "a child process",
                                    List.of(new Clues.Loader(43, true, Position.Code.HIDDEN)),
                                    List.of(new Clues.Operation("1", 5, "gloo:all_reduce", 16, "Float", true)),
                                    new Clues.Fate(Exit.CRASHED, "why", Position.State.WORKING))))),
            new Frame.TakePulse(Pace.Horizon.LONG, List.of(new RankId(2, 1))),
            new Frame.Pulse(
                    true,
                    List.of(new Pace(
                            new RankId(2, 1),
                            2.5f,
                            700,
                            List.of(60, Pace.UNKNOWN),
                            List.of(new Pace.Haunt(new CodeLine("a.py", 7, "load"), 30))))),
            new Frame.Judged(2, Blob.of(new byte[] {0, -1})),
            new Frame.OwnState(Blob.of(new byte[] {1})),
            new Frame.PeersState(Blob.of(new byte[] {2})),
            new Frame.AskHang(2, 3, 4),
            new Frame.Hang(2, 5),
            new Frame.CommandFailed(1, true, 0, "", false, true));

    @Test
    void theRecordingsAreReadAByteAtATime() throws IOException {
        EmbeddedChannel channel = new EmbeddedChannel(new FrameCodec());
        for (byte one : HexFormat.of().parseHex(String.join("", recording()))) {
            channel.writeInbound(Unpooled.wrappedBuffer(new byte[] {one}));
        }
        assertThat(channel.inboundMessages()).containsExactlyElementsOf(FRAMES);
    }

    @Test
    void framesAreWrittenAsTheyWereRecorded() throws IOException {
        assertThat(FRAMES.stream().map(frame -> HexFormat.of().formatHex(encode(frame))))
                .containsExactlyElementsOf(recording());
    }

    @Test
    void theRecordingHasEveryType() {
        assertThat(FRAMES.stream()
                        .flatMap(frame -> Stream.of(
                                frame,
                                frame instanceof Frame.Say say
                                        ? say.statement()
                                        : frame instanceof Frame.Tell tell ? tell.notice() : frame))
                        .<Class<?>>map(Object::getClass))
                .contains(Frame.class.getPermittedSubclasses())
                .contains(Statement.class.getPermittedSubclasses())
                .contains(Notice.class.getPermittedSubclasses());
    }

    @Test
    void fieldsThatALaterReleaseAppendsAreIgnored() {
        assertThat(FRAMES)
                .filteredOn(frame -> !(frame instanceof Frame.Copy
                        || frame instanceof Frame.Judged
                        || frame instanceof Frame.OwnState
                        || frame instanceof Frame.PeersState
                        || frame instanceof Frame.RequestPart
                        || frame instanceof Frame.ReplyPart))
                // Its clues are such fields, and later ones follow those.
                .filteredOn(frame -> !(frame instanceof Frame.Located))
                .allSatisfy(frame -> {
                    byte[] longer = Arrays.copyOf(encode(frame), encode(frame).length + 5);
                    ByteBuffer.wrap(longer).putInt(longer.length - Integer.BYTES);
                    assertThat(decode(longer)).isEqualTo(frame);
                });
    }

    @Test
    void textThatIsTooLongIsCutByItsWriter() {
        Frame.Say say = (Frame.Say) decode(encode(new Frame.Say(new Statement.Raised(1, "🔥".repeat(1000)))));
        assertThat(((Statement.Raised) say.statement()).error())
                .hasSize(Link.MOST_ERROR_CHARS)
                .endsWith("...");
    }

    @Test
    void aHostsNameIsPrintableAndBounded() {
        Frame.Hello hello = ((Frame.Resume) decode(
                        encode(new Frame.Resume(1, false, 0, new Frame.Hello("\033".repeat(300), 0)))))
                .hello();
        assertThat(hello.host()).startsWith("\\x1b").hasSize(Link.MOST_NAME_CHARS);
    }

    @ParameterizedTest
    @CsvSource({
        "00000000, ended before its last field",
        "0000000163, unknown type 99",
        "00000003020000, ended before its last field",
        "00000005097fffffff, ended before its last field",
        "0000000509ffffffff, ended before its last field",
        "0000000a16000000010000000158, unknown word for its exit",
        "00040001, the limit is 262144",
        "ffffffff, the limit is 262144"
    })
    void nothingIsReadAfterABadFrame(String hex, String why) {
        EmbeddedChannel channel = new EmbeddedChannel(new FrameCodec());
        assertThatThrownBy(() -> channel.writeInbound(
                        Unpooled.wrappedBuffer(HexFormat.of().parseHex(hex))))
                .isInstanceOf(CorruptedFrameException.class)
                .hasMessageContaining(why);
        channel.writeInbound(Unpooled.wrappedBuffer(encode(new Frame.Close(1))));
        assertThat(channel.finish()).isFalse();
    }

    @Test
    void aDamagedFrameIsReadOrCalledCorruptAndNothingElse() {
        Random random = new Random(1);
        int corrupt = 0;
        for (int i = 0; i < 3000; i++) {
            byte[] bytes = encode(FRAMES.get(i % FRAMES.size()));
            bytes[Integer.BYTES + random.nextInt(bytes.length - Integer.BYTES)] = (byte) random.nextInt();
            try {
                assertThat(decode(bytes)).isNotNull();
            } catch (CorruptedFrameException expected) {
                corrupt++;
            }
        }
        assertThat(corrupt).isBetween(300, 2700);
    }

    public static byte[] encode(Frame frame) {
        EmbeddedChannel channel = new EmbeddedChannel(new FrameCodec());
        channel.writeOutbound(frame);
        ByteBuf bytes = channel.readOutbound();
        try {
            return ByteBufUtil.getBytes(bytes);
        } finally {
            bytes.release();
        }
    }

    static Frame decode(byte[] bytes) {
        EmbeddedChannel channel = new EmbeddedChannel(new FrameCodec());
        channel.writeInbound(Unpooled.wrappedBuffer(bytes));
        return channel.readInbound();
    }

    private static List<String> recording() throws IOException {
        return Files.readAllLines(Path.of("src/test/resources/link/frames.txt")).stream()
                .filter(line -> !line.startsWith("#"))
                .toList();
    }

    private static Frame located(Position.State state) {
        return new Frame.Located(new Position(
                2,
                1,
                state,
                new Position.Stillness(0, 0, 0),
                null,
                new Position.Counts(Map.of(), false),
                Position.Code.HIDDEN));
    }

    private static Frame declare(Role role, Hosting hosting) {
        Declaration.Expectation told = new Declaration.Expectation("Slurm", 6, 8, 2, 3);
        return new Frame.Say(
                new Statement.Declare(7, new Declaration(role, ADDRESS, hosting, 1, 4, 5, 4242, true, "npu", told)));
    }
}
