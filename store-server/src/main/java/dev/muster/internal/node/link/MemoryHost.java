package dev.muster.internal.node.link;

import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.node.common.AgentException;
import io.netty.channel.EventLoop;

/** Keeps jobs in this JVM, for agents that run on its thread. */
public interface MemoryHost {
    EventLoop loop();

    /** Call it on the loop. */
    FramePipe link(String job) throws AgentException;
}
