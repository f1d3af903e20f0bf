package dev.muster.internal.node.common;

import io.netty.channel.EventLoop;
import java.util.concurrent.TimeUnit;

public final class Loops {
    private Loops() {}

    /**
     * Runs the task once the loop has seen what has happened on its sockets by now. A scheduled task waits for the next
     * poll; it takes two, as a socket may first have to be accepted or read to its end.
     */
    public static void afterPendingInput(EventLoop loop, Runnable task) {
        loop.schedule(() -> loop.schedule(task, 1, TimeUnit.MICROSECONDS), 1, TimeUnit.MICROSECONDS);
    }
}
