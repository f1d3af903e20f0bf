package dev.muster.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** A small blocking client for one thread. Keys are wire keys: unlike PyTorch, it adds no leading {@code /}. */
public final class StoreClient implements AutoCloseable {
    private final Socket socket;
    private final DataInputStream in;
    private final Dialect dialect;

    private StoreClient(Socket socket, Dialect dialect) throws IOException {
        this.socket = socket;
        this.in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
        this.dialect = dialect;
    }

    /** Connects and greets as a current PyTorch does, with this process's id. The timeout covers each reply too. */
    public static StoreClient connect(InetSocketAddress server, Duration timeout) throws IOException {
        StoreClient client = open(server, Dialect.V2_2, timeout);
        try {
            client.greet((int) ProcessHandle.current().pid());
            return client;
        } catch (IOException e) {
            client.close();
            throw e;
        }
    }

    /** Connects and sends nothing. */
    public static StoreClient open(InetSocketAddress server, Dialect dialect, Duration timeout) throws IOException {
        Socket socket = new Socket();
        try {
            int timeoutMillis = (int) Math.min(Integer.MAX_VALUE, timeout.toMillis());
            socket.setTcpNoDelay(true);
            socket.setSoTimeout(timeoutMillis);
            socket.connect(server, timeoutMillis);
            return new StoreClient(socket, dialect);
        } catch (IOException e) {
            socket.close();
            throw e;
        }
    }

    /** Sends VALIDATE and PING, and checks the echo. */
    public void greet(int pid) throws IOException {
        send(new Request.Validate());
        if (!call(new Request.Ping(pid)).equals(new Reply.Pong(pid))) {
            throw new ProtocolException("the server is not a TCPStore: it did not echo the ping");
        }
    }

    public InetSocketAddress localAddress() {
        return (InetSocketAddress) socket.getLocalSocketAddress();
    }

    public void set(String key, Blob value) throws IOException {
        send(new Request.Set(key, value));
    }

    /** Waits for the key, then reads it. */
    public Blob get(String key) throws IOException {
        call(new Request.Wait(List.of(key)));
        return ((Reply.Value) call(new Request.Get(key))).value();
    }

    public long add(String key, long amount) throws IOException {
        return ((Reply.Count) call(new Request.Add(key, amount))).value();
    }

    public boolean check(String... keys) throws IOException {
        return call(new Request.Check(List.of(keys))) == Reply.Status.READY;
    }

    /** Sends a request that has a reply, and waits for it. */
    public Reply call(Request request) throws IOException {
        send(request);
        return receive(request);
    }

    public void send(Request request) throws IOException {
        ByteBuf bytes = Unpooled.buffer();
        try {
            Encoder.encode(request, dialect, bytes);
            bytes.readBytes(socket.getOutputStream(), bytes.readableBytes());
        } finally {
            bytes.release();
        }
    }

    /** Reads the reply to a request that was sent. Replies carry no type, so the request decides how to read it. */
    public Reply receive(Request request) throws IOException {
        return switch (request.operation()) {
            case PING -> new Reply.Pong(Integer.reverseBytes(in.readInt()));
            case GET, COMPARE_SET -> new Reply.Value(readBlob());
            case ADD, NUM_KEYS, DELETE_KEY, QUEUE_LEN -> new Reply.Count(readLong());
            case CHECK, WAIT, BARRIER -> in.readByte() == 0 ? Reply.Status.READY : Reply.Status.NOT_READY;
            case CANCEL_WAIT -> {
                // A wake-up may have crossed the cancellation.
                if (in.readByte() == 0) {
                    in.readByte();
                }
                yield Reply.Status.WAIT_CANCELLED;
            }
            case MULTI_GET ->
                new Reply.Values(readBlobs(((Request.MultiGet) request).keys().size()));
            case LIST_KEYS ->
                new Reply.Keys(readBlobs(readLong()).stream()
                        .map(key -> new String(key.toByteArray(), StandardCharsets.ISO_8859_1))
                        .toList());
            case QUEUE_POP -> {
                long length = readLong();
                yield new Reply.Popped(length, length > 0 ? readBlob() : Blob.EMPTY);
            }
            case VALIDATE, SET, APPEND, MULTI_SET, QUEUE_PUSH ->
                throw new IllegalArgumentException(request.operation() + " has no reply");
        };
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private long readLong() throws IOException {
        return Long.reverseBytes(in.readLong());
    }

    private List<Blob> readBlobs(long count) throws IOException {
        List<Blob> blobs = new ArrayList<>();
        for (long i = 0; i < count; i++) {
            blobs.add(readBlob());
        }
        return blobs;
    }

    private Blob readBlob() throws IOException {
        long length = readLong();
        if (length < 0 || length > Integer.MAX_VALUE) {
            throw new ProtocolException("the server announced a value of " + Long.toUnsignedString(length) + " bytes");
        }
        byte[] bytes = in.readNBytes((int) length);
        if (bytes.length < length) {
            throw new EOFException("the server closed the connection in the middle of a value");
        }
        return new Blob(bytes, bytes.length);
    }
}
