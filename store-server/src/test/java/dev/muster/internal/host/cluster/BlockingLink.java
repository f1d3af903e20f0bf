package dev.muster.internal.host.cluster;

import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FrameCodec;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.protocol.Request;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;

/** A resumable link on a plain socket, frame by frame. */
final class BlockingLink implements AutoCloseable {
    private final Socket socket;
    private final DataInputStream in;
    private final DataOutputStream out;

    BlockingLink(int adminPort, String job) throws IOException {
        socket = new Socket(InetAddress.getLoopbackAddress(), adminPort);
        socket.setSoTimeout(60_000);
        in = new DataInputStream(socket.getInputStream());
        out = new DataOutputStream(socket.getOutputStream());
        out.writeBytes("GET " + Link.PATH + "?job=" + job + " HTTP/1.1\r\nUpgrade: " + Link.PROTOCOL + "\r\n\r\n");
        StringBuilder head = new StringBuilder();
        while (head.indexOf("\r\n\r\n") < 0) {
            head.append((char) in.readByte());
        }
        if (head.indexOf(" 101 ") < 0) {
            throw new IOException(head.toString());
        }
    }

    void send(Frame frame) throws IOException {
        byte[] bytes = FrameCodec.toBytes(frame);
        out.writeInt(bytes.length);
        out.write(bytes);
    }

    void send(long number, int stream, Request request) throws IOException {
        send(new Frame.Numbered(number, WholeRequests.split(stream, request).get(0)));
    }

    Frame next() throws IOException {
        return FrameCodec.fromBytes(in.readNBytes(in.readInt()));
    }

    /** Skips all other frames. */
    Frame.ReplyPart nextReply() throws IOException {
        while (true) {
            if (next() instanceof Frame.ReplyPart reply) {
                return reply;
            }
        }
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
