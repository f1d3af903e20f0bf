package dev.muster.internal.node.link;

import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.node.common.AgentException;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.http.FullHttpRequest;
import java.util.List;

/** All that an agent knows of the host inside it, which keeps the jobs that need no server. */
public interface EmbeddedHost extends MemoryHost {
    interface Starter {
        EmbeddedHost start() throws AgentException;
    }

    /**
     * The agent runs on its host's thread. So a plain client's write, which no reply confirms, reaches the store ahead
     * of a read that another node sends after it.
     */
    @Override
    EventLoop loop();

    /** Its admin port, which is on loopback. */
    String page();

    /** Who may connect to a port that the agent holds. */
    AllowList allowed();

    /** Another host, which shares nothing with this one and has no port. Its caller shuts its loop down. */
    MemoryHost startScratchHost();

    /** Returns whether another agent's request, on a port that this one holds, has become a link of that job. */
    boolean takeLink(String job, FullHttpRequest request, SocketChannel channel);

    /** Whether another agent is linked. Call it on the loop. */
    boolean hasPeers();

    /** Lets the job's other agents tell this one's end from a crash of its node. */
    void sayGoodbye(String job);

    /** Whether any rank or launcher still uses the job. It blocks. */
    boolean isInUse(String job);

    /** Every run that it has kept, oldest first, with any that other nodes are still in. It blocks. */
    List<PastRun> finishHistory();

    /** The same at any time, as the history would show them if this agent, on that host, were killed now. */
    List<PastRun> historySoFar(String host);
}
