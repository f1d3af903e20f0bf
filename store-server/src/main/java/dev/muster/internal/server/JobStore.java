package dev.muster.internal.server;

import dev.muster.internal.declared.Agent;
import dev.muster.internal.declared.Notice;
import dev.muster.internal.link.Borrowers;
import dev.muster.internal.link.FrameCodec;
import dev.muster.internal.transport.Transport;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import java.util.Collection;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The store of one job under {@code muster run}, with its agents' links. */
public final class JobStore implements StorePort.Agents, ServedJob {
    private final StorePort store;
    private final Runnable whenALinkCloses;
    private final Surveys surveys;
    private final Outcomes outcomes;
    private final Borrowers borrowers = new Borrowers();
    private final Map<Integer, AgentLink> links = new ConcurrentHashMap<>();
    private volatile long stallAfterMillis = -1;
    private int lastAgent;
    private boolean hasToldOfFailure;

    JobStore(String name, StorePort.Shared shared, EventLoop loop, Allowance forPositions, Runnable whenALinkCloses) {
        this.surveys = new Surveys(loop, forPositions);
        this.store = new StorePort(name, shared, loop, this);
        this.whenALinkCloses = whenALinkCloses;
        this.outcomes = shared.telemetry().outcomes();
    }

    @Override
    public StorePort store() {
        return store;
    }

    @Override
    public Surveys surveys() {
        return surveys;
    }

    @Override
    public Collection<AgentLink> links() {
        return Collections.unmodifiableCollection(links.values());
    }

    @Override
    public long stallAfterMillis(long ofServer) {
        return stallAfterMillis < 0 ? ofServer : stallAfterMillis;
    }

    /** Takes over a channel that has been admitted, and has no handler but TLS. It moves to the store's loop. */
    public void adopt(Channel channel, AgentLink.Terms terms) {
        AgentLink link = new AgentLink(this, channel, terms);
        channel.closeFuture().addListener(closed -> {
            if (!store.loop().isShuttingDown()) {
                store.loop().execute(link::closed);
            }
        });
        Transport.move(channel, store.loop(), new FrameCodec(), link);
    }

    @Override
    public void tell(int agent, Notice notice) {
        AgentLink link = links.get(agent);
        if (link != null) {
            link.tell(notice);
        }
    }

    @Override
    public void recallCopies() {
        borrowers.recall();
    }

    @Override
    public void dismissAll(String reason) {
        links.values().forEach(link -> link.dismiss(reason));
    }

    Borrowers borrowers() {
        return borrowers;
    }

    /** Returns the agent's id. */
    int greeted(AgentLink link, long itsStallAfterMillis) {
        // The first link of a new command does not inherit the last command's.
        if (itsStallAfterMillis >= 0 || links.isEmpty()) {
            stallAfterMillis = itsStallAfterMillis;
        }
        hasToldOfFailure = false;
        links.put(++lastAgent, link);
        return lastAgent;
    }

    /** Each of a thousand nodes may say so, and the first says most. */
    void commandFailed(Outcomes.FailedCommand command) {
        if (!hasToldOfFailure) {
            hasToldOfFailure = true;
            outcomes.ended(command);
        }
    }

    void left(@Nullable Agent agent) {
        if (agent != null) {
            links.remove(agent.id());
        }
        whenALinkCloses.run();
    }
}
