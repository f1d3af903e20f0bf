package dev.muster.internal.net.transport;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.util.concurrent.FastThreadLocal;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The buffers through which one event loop reads and writes, so that an idle connection holds none and a request
 * allocates none. What a method returns is good only until its next call.
 */
public final class LoopBuffers {
    private static final int BYTES = 64 * 1024;
    private static final FastThreadLocal<LoopBuffers> OF_THREAD = new FastThreadLocal<>() {
        @Override
        protected LoopBuffers initialValue() {
            return new LoopBuffers();
        }
    };

    private final ClientSocket.Memory forKernel = ClientSocket.Memory.of(ByteBuffer.allocateDirect(BYTES));
    // Heap arrays, because until the JIT has warmed up they are much faster to access than a direct buffer.
    private final byte[] inputBytes = new byte[BYTES];
    private final ByteBuf input = Unpooled.wrappedBuffer(inputBytes);
    private final ByteBuf output = Unpooled.wrappedBuffer(new byte[BYTES]);

    private LoopBuffers() {}

    public static LoopBuffers ofThisLoop() {
        return OF_THREAD.get();
    }

    /** What has arrived, which may be nothing; or null once the connection has ended, in whatever way. */
    @Nullable
    public ByteBuf read(ClientSocket socket) {
        int length;
        try {
            length = socket.read(forKernel);
        } catch (IOException resetOrTimedOut) {
            return null;
        }
        if (length < 0) {
            return null;
        }
        forKernel.bytes().get(0, inputBytes, 0, length);
        return input.setIndex(0, length);
    }

    /** Backed by an array, from its start. */
    public ByteBuf emptyOutput() {
        return output.clear();
    }

    /** For a few last words before a close, which are lost if the client has gone or is not reading. */
    public void writeIfPossible(ClientSocket socket, byte[] bytes) {
        try {
            write(socket, bytes, 0, bytes.length);
        } catch (IOException gone) {
            // Its next read says so.
        }
    }

    /** Returns how many bytes of the range the kernel took. */
    public int write(ClientSocket socket, byte[] bytes, int from, int to) throws IOException {
        int length = Math.min(BYTES, to - from);
        forKernel.bytes().put(0, bytes, from, length);
        return socket.write(forKernel, 0, length);
    }
}
