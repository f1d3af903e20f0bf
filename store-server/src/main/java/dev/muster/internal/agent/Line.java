package dev.muster.internal.agent;

import dev.muster.internal.link.Frame;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.util.concurrent.Future;
import java.util.concurrent.CompletableFuture;

/** What carries an {@link Uplink}'s frames: one connection, or one after another. The agent's loop owns it. */
interface Line {
    /** The link above it. */
    interface Listener {
        void heard(Frame frame);

        /** A server has taken the link, and has not been asked anything yet. */
        void resumed();

        void lost(String why);

        /** Whether anything waits for it. A mirror's outage is no news. */
        boolean isNeeded();
    }

    /** One of PyTorch's connections. */
    interface Stream extends ChannelHandler {
        void received(byte[] bytes);

        default void credited(int bytes) {}

        void permitted(long scope, long position);

        void closeAfterReplies();
    }

    /** The server that it last reached. */
    String server();

    /** Whether what is sent now must wait for a server, which may never come. */
    default boolean isAway() {
        return false;
    }

    /** Since a server last took it. A line that cannot outlast an outage has had none. */
    default long millisInTouch() {
        return Long.MAX_VALUE;
    }

    void send(Frame frame);

    Stream newStream(Channel channel, Uplink link, int declaration, Runnable whenClosed);

    /** Runs the task if the server has been too slow, unless it is cancelled. */
    Future<?> afterPatience(long seconds, Runnable task);

    /** Completes once the server knows that the agent will not be back. */
    CompletableFuture<Void> leave();

    void close();
}
