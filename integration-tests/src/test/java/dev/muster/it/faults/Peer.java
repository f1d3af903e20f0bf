package dev.muster.it.faults;

import dev.muster.it.support.Wait;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/** A bare socket, for a client that misbehaves. Closing it sends a reset, as when a process is killed. */
final class Peer implements AutoCloseable {
    private static final int SMALL_WINDOW_BYTES = 16 * 1024;

    final Socket socket = new Socket();

    Peer(InetSocketAddress server) throws IOException {
        this(server, null);
    }

    /** The source is an address of the loopback range, or null. */
    Peer(InetSocketAddress server, String source) throws IOException {
        socket.setSoTimeout((int) Wait.PATIENCE.toMillis());
        socket.setTcpNoDelay(true);
        socket.setSoLinger(true, 0);
        socket.setReceiveBufferSize(SMALL_WINDOW_BYTES);
        if (source != null) {
            socket.bind(new InetSocketAddress(source, 0));
        }
        socket.connect(server);
    }

    static Peer greeted(InetSocketAddress server) throws IOException {
        Peer peer = new Peer(server);
        peer.send(new Request.Validate());
        return peer;
    }

    static Blob value(int length) {
        return Blob.of(new byte[length]);
    }

    static byte[] wire(Request... requests) {
        return wire(List.of(requests));
    }

    static byte[] wire(List<? extends Request> requests) {
        ByteBuf out = Unpooled.buffer();
        requests.forEach(request -> Encoder.encode(request, Dialect.V2_2, out));
        byte[] bytes = ByteBufUtil.getBytes(out);
        out.release();
        return bytes;
    }

    static byte[] repeat(byte[] bytes, int times) {
        ByteBuffer all = ByteBuffer.allocate(bytes.length * times);
        while (all.hasRemaining()) {
            all.put(bytes);
        }
        return all.array();
    }

    /** A SET that stops after announcing the length of its value. */
    static byte[] announcement(String key, long valueBytes) {
        byte[] set = wire(new Request.Set(key, Blob.EMPTY));
        ByteBuffer.wrap(set).order(ByteOrder.LITTLE_ENDIAN).putLong(set.length - Long.BYTES, valueBytes);
        return set;
    }

    /** False if the server has closed the connection. */
    boolean send(Request... requests) throws IOException {
        return send(wire(requests));
    }

    boolean send(byte[] bytes) throws IOException {
        try {
            socket.getOutputStream().write(bytes);
            return true;
        } catch (SocketException closed) {
            return false;
        }
    }

    /** Sends requests that have no reply, and tells whether the server applied them all or closed the connection. */
    boolean survives(Request... requests) throws IOException {
        return survives(wire(requests));
    }

    boolean survives(byte[] bytes) throws IOException {
        return send(bytes) && answersPing(0);
    }

    /** A first ping tells the server the client's pid. Zero is none. */
    boolean answersPing(int pid) throws IOException {
        return send(new Request.Ping(pid)) && read(Integer.BYTES).length == Integer.BYTES;
    }

    /** Fewer bytes if the server closes the connection first. */
    byte[] read(int count) throws IOException {
        try {
            return socket.getInputStream().readNBytes(count);
        } catch (SocketException reset) {
            return new byte[0];
        }
    }

    long readLong() throws IOException {
        return ByteBuffer.wrap(read(Long.BYTES)).order(ByteOrder.LITTLE_ENDIAN).getLong();
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
