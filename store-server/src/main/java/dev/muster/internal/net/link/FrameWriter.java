package dev.muster.internal.net.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import org.jspecify.annotations.Nullable;

/**
 * Sends a link's frames together, after the event that caused them. They share one buffer, as a trip through the
 * pipeline costs more than a small request does. Only the channel's loop may use it.
 */
public final class FrameWriter {
    /** Frames are handed to the channel at this size, so that its count of unsent bytes can slow the writer. */
    private static final int MOST_HELD_BYTES = 16 * 1024;

    private static final int FIRST_BYTES = 256;

    private final Channel channel;
    private final Runnable flush = this::flush;
    private @Nullable ByteBuf held;
    private boolean flushPending;

    public FrameWriter(Channel channel) {
        this.channel = channel;
    }

    public void write(Frame frame) {
        held = held != null ? held : Unpooled.buffer(FIRST_BYTES);
        FrameCodec.write(frame, held);
        if (held.readableBytes() >= MOST_HELD_BYTES) {
            handOver();
        }
        if (!flushPending && !channel.eventLoop().isShuttingDown()) {
            flushPending = true;
            channel.eventLoop().execute(flush);
        }
    }

    /** Closes the channel once everything has been sent. */
    public void finish() {
        handOver();
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    }

    private void flush() {
        flushPending = false;
        handOver();
        channel.flush();
    }

    private void handOver() {
        ByteBuf bytes = held;
        held = null;
        if (bytes != null) {
            channel.write(bytes, channel.voidPromise());
        }
    }
}
