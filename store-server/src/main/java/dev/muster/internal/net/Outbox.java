package dev.muster.internal.net;

import dev.muster.internal.keyspace.Budget;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import org.jspecify.annotations.Nullable;

/** One connection's replies, from the store to the socket. Methods throw if the budget has no room for them. */
final class Outbox {
    private static final int LARGE_BYTES = 8 * 1024;
    private static final int SMALLEST_BATCH_BYTES = 64;

    private final Channel channel;
    private final Budget budget;
    private final LargeReplies largeReplies;
    private final Runnable whenDrained;
    private @Nullable ByteBuf batch;
    /** The newest write that has not been flushed. */
    private @Nullable ChannelFuture written;

    private int writtenSmallBytes;
    private boolean holdsLarge;
    private int flushesUnsent;

    Outbox(Channel channel, Budget budget, LargeReplies largeReplies, Runnable whenDrained) {
        this.channel = channel;
        this.budget = budget;
        this.largeReplies = largeReplies;
        this.whenDrained = whenDrained;
    }

    void add(Reply reply) {
        long size = reply instanceof Reply.Values && largeReplies.knows(reply) ? LARGE_BYTES : Encoder.size(reply);
        if (size >= LARGE_BYTES) {
            writeBatch();
            written = largeReplies.write(channel, reply);
            holdsLarge = true;
            return;
        }
        if (batch == null) {
            batch = channel.alloc().ioBuffer(Math.max(SMALLEST_BATCH_BYTES, (int) size));
        }
        Encoder.encode(reply, batch);
    }

    /** Whether to flush before taking another request. */
    boolean isFull() {
        return holdsLarge || (batch != null && batch.readableBytes() >= LARGE_BYTES);
    }

    /** Whether the socket has refused part of a flush, because the client is not reading. */
    boolean isBlocked() {
        return flushesUnsent > 0;
    }

    void flush() {
        writeBatch();
        ChannelFuture last = written;
        if (last == null) {
            return;
        }
        int smallBytes = writtenSmallBytes;
        written = null;
        writtenSmallBytes = 0;
        holdsLarge = false;
        channel.flush();
        if (!last.isDone()) {
            budget.reserve(smallBytes, Budget.Need.ORDINARY);
            flushesUnsent++;
            last.addListener(sent -> {
                budget.charge(-smallBytes);
                if (--flushesUnsent == 0) {
                    whenDrained.run();
                }
            });
        }
    }

    void discard() {
        if (batch != null) {
            batch.release();
            batch = null;
        }
    }

    private void writeBatch() {
        if (batch != null) {
            writtenSmallBytes += batch.capacity();
            written = channel.write(batch);
            batch = null;
        }
    }
}
