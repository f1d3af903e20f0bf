package dev.muster.it.benchmark;

import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/**
 * One write, and the reply that must follow it. The bytes are made beforehand, and many clients can share them.
 *
 * @param reply the exact bytes expected
 * @param counter if not null, the reply is any count, and this judges it
 */
record Exchange(String name, ByteBuffer request, ByteBuffer reply, LongConsumer counter) {
    private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);
    private static final int LARGEST_HEAP_BYTES = 4096;

    /** The answer to an earlier WAIT. */
    static final Exchange WAKE_UP = new Exchange("wake-up", NOTHING, bytes(Reply.Status.READY), null);

    /** A request that gets no reply, or none yet. */
    static Exchange send(Request request) {
        return new Exchange(request.operation().name(), bytes(request), NOTHING, null);
    }

    static Exchange call(Request request, Reply reply) {
        return new Exchange(request.operation().name(), bytes(request), bytes(reply), null);
    }

    /** Adds one to a key that others add to as well. */
    static Exchange count(String key, LongConsumer counter) {
        return new Exchange("ADD", bytes(new Request.Add(key, 1)), ByteBuffer.allocate(Long.BYTES), counter);
    }

    /** The same request, with another reply. */
    Exchange expecting(Reply other) {
        return new Exchange(name, request, bytes(other), null);
    }

    private static ByteBuffer bytes(Request request) {
        return encoded(out -> Encoder.encode(request, Dialect.V2_2, out));
    }

    private static ByteBuffer bytes(Reply reply) {
        return encoded(out -> Encoder.encode(reply, out));
    }

    /** The JDK copies a heap buffer at each write, which would slow the clients of a long request. */
    private static ByteBuffer encoded(Consumer<ByteBuf> encoder) {
        ByteBuf out = Unpooled.buffer();
        try {
            encoder.accept(out);
            int size = out.readableBytes();
            ByteBuffer bytes = size > LARGEST_HEAP_BYTES ? ByteBuffer.allocateDirect(size) : ByteBuffer.allocate(size);
            out.readBytes(bytes);
            return bytes.flip();
        } finally {
            out.release();
        }
    }
}
