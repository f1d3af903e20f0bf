package dev.muster.internal.node.common;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.ServerChannelRecvByteBufAllocator;
import java.util.concurrent.TimeUnit;

/** Lets the agent act on everything that has happened on its sockets. */
public final class Loops {
    private static final int MOST_ACCEPTED_AT_ONCE = 4096;

    private Loops() {}

    /**
     * A listener that accepts all its waiting callers in one poll, as {@link #afterPendingInput} needs. After the agent
     * was frozen or slow, a process's last report must be read together with the news of its exit.
     */
    public static ServerBootstrap listener(EventLoop loop) {
        // Otherwise Netty takes a new descriptor for a short read, and stops after one caller.
        RecvByteBufAllocator allAtOnce = new ServerChannelRecvByteBufAllocator()
                .respectMaybeMoreData(false)
                .maxMessagesPerRead(MOST_ACCEPTED_AT_ONCE);
        return new ServerBootstrap().group(loop).option(ChannelOption.RECVBUF_ALLOCATOR, allAtOnce);
    }

    /**
     * Runs the task once the loop has seen what has happened on its sockets by now. A scheduled task waits for the next
     * poll; it takes two, as a socket may first have to be accepted or read to its end.
     */
    public static void afterPendingInput(EventLoop loop, Runnable task) {
        loop.schedule(() -> loop.schedule(task, 1, TimeUnit.MICROSECONDS), 1, TimeUnit.MICROSECONDS);
    }
}
