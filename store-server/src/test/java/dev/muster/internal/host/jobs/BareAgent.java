package dev.muster.internal.host.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FrameCodec;
import dev.muster.internal.net.link.FrameCodecTest;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.protocol.Request;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/** The agent's end of a link, on a blocking socket. It reads only when a test asks for a frame. */
public final class BareAgent implements AutoCloseable {
    /** Frames that have been read, and that no test has asked for. */
    final List<Frame> unclaimed = new ArrayList<>();

    private final Socket socket;
    private final DataInputStream in;
    private long lastNumber;
    private int lastDeclaration;
    private int lastStream;
    private int lastQuestion;

    BareAgent(int port) throws IOException {
        socket = new Socket(InetAddress.getLoopbackAddress(), port);
        socket.setSoTimeout((int) LocalServer.PATIENCE.toMillis());
        socket.setTcpNoDelay(true);
        in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
    }

    /** Declares a rank that needs no host, and returns the declaration's number. Its pid is 100 more than that. */
    public int declare(int rank, int worldSize) throws IOException {
        send(declaration(++lastDeclaration, rank, worldSize));
        return lastDeclaration;
    }

    public void leave(int declaration, Exit how, String error) throws IOException {
        send(new Frame.Say(new Statement.Leave(declaration, how, error)));
    }

    /** Returns the explanation. Once it has come, the server has acted on every earlier frame. */
    public String ask(long run) throws IOException {
        send(new Frame.Explain(++lastQuestion, run));
        return next(Frame.Explanation.class).explanation();
    }

    /** Returns the stream's number. */
    public int open(int declaration) throws IOException {
        send(new Frame.Open(++lastStream, declaration));
        request(lastStream, new Request.Validate());
        return lastStream;
    }

    public long addOne(int stream, String key) throws IOException {
        request(stream, new Request.Add(key, 1));
        return ByteBuffer.wrap(read(stream, Long.BYTES))
                .order(ByteOrder.LITTLE_ENDIAN)
                .getLong();
    }

    static Frame declaration(int id, int rank, int worldSize) {
        return new Frame.Say(new Statement.Declare(
                id,
                new Declaration(
                        Declaration.Role.RANK,
                        new Declaration.Address("node-a:29500", ""),
                        Declaration.Hosting.HOSTED_ELSEWHERE,
                        rank,
                        worldSize,
                        id,
                        100 + id,
                        false,
                        "",
                        Declaration.Expectation.NONE)));
    }

    /** Returns the answer's head, and its body too if it is a refusal. */
    String upgrade(String job, String offer) throws IOException {
        write(("GET " + Link.PATH + "?job=" + job
                        + " HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade, close\r\nUpgrade: " + offer + "\r\n"
                        + Link.REVISION_HEADER + ": " + Link.REVISION
                        + "\r\n\r\n")
                .getBytes(StandardCharsets.UTF_8));
        StringBuilder head = new StringBuilder();
        while (head.indexOf("\r\n\r\n") < 0) {
            head.append((char) in.readUnsignedByte());
        }
        return head + (head.indexOf("HTTP/1.1 101") == 0 ? "" : new String(in.readAllBytes(), StandardCharsets.UTF_8));
    }

    /** Returns the server's first frame. */
    Frame hello(String host, long stallAfterMillis) throws IOException {
        write(FrameCodecTest.encode(
                new Frame.Resume(socket.getLocalPort(), false, 0, new Frame.Hello(host, stallAfterMillis))));
        return next(Frame.class);
    }

    /** Takes over the link of another connection. */
    void resume(BareAgent older) throws IOException {
        write(FrameCodecTest.encode(new Frame.Resume(older.socket.getLocalPort(), true, 0, new Frame.Hello("", -1))));
        next(Frame.Resumed.class);
    }

    /** It numbers all but positions, as an agent does. */
    void send(Frame frame) throws IOException {
        boolean isPosition = frame instanceof Frame.Stall
                || frame instanceof Frame.Gpus
                || frame instanceof Frame.Located
                || frame instanceof Frame.Surveyed;
        write(FrameCodecTest.encode(isPosition ? frame : new Frame.Numbered(++lastNumber, frame)));
    }

    void write(byte[] bytes) throws IOException {
        socket.getOutputStream().write(bytes);
    }

    void request(int stream, Request request) throws IOException {
        for (Frame.RequestPart part : WholeRequests.split(stream, request)) {
            send(part);
        }
    }

    byte[] read(int stream, int length) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        while (bytes.size() < length) {
            bytes.write(next(Frame.ReplyPart.class, part -> part.stream() == stream)
                    .bytes()
                    .toByteArray());
        }
        assertThat(bytes.size()).isEqualTo(length);
        return bytes.toByteArray();
    }

    <T extends Frame> T next(Class<T> type) throws IOException {
        return next(type, frame -> true);
    }

    <T extends Frame> T next(Class<T> type, Predicate<T> wanted) throws IOException {
        for (int i = 0; ; i++) {
            if (i == unclaimed.size()) {
                Frame frame = FrameCodec.fromBytes(in.readNBytes(in.readInt()));
                unclaimed.add(frame instanceof Frame.Numbered numbered ? numbered.frame() : frame);
            }
            if (type.isInstance(unclaimed.get(i)) && wanted.test(type.cast(unclaimed.get(i)))) {
                return type.cast(unclaimed.remove(i));
            }
        }
    }

    /** Returns the reason, once the server has closed the link. */
    String farewell() throws IOException {
        String reason = next(Frame.Farewell.class).reason();
        assertThat(in.read()).isEqualTo(-1);
        return reason;
    }

    /** The server closes this connection, and leaves the agent free to dial again. */
    void awaitHangUp() throws IOException {
        next(Frame.Goodbye.class);
        assertThat(in.read()).isEqualTo(-1);
        assertThat(unclaimed).noneMatch(Frame.Farewell.class::isInstance);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
