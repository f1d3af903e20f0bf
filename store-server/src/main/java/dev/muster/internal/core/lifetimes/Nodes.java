package dev.muster.internal.core.lifetimes;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.torch.RendezvousState;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a launch's keys have shown of its nodes, each of which has one agent. It serves findings, and changes no answer. */
public final class Nodes {
    private final Map<Long, Integer> ranks = new LinkedHashMap<>();
    /** Agents whose workers have succeeded. */
    private final Set<Long> finished = new LinkedHashSet<>();

    private int counted;
    private boolean closed;
    private @Nullable Long shortSinceMillis;

    /** The node rank with which the agent last announced itself. */
    public @Nullable Integer rankOf(long agent) {
        return ranks.get(agent);
    }

    /** How many nodes agent 0 has asked after: all at once from 2.4, and one by one before. */
    public int counted() {
        return counted;
    }

    /** Null unless it is a c10d rendezvous that lacks nodes. */
    public @Nullable Long shortSinceMillis() {
        return shortSinceMillis;
    }

    void announced(long agent, int rank) {
        ranks.put(agent, rank);
        finished.remove(agent);
        counted = rank == 0 ? 1 : counted;
    }

    void askedAfter(long agent, int rank) {
        if (ranks.getOrDefault(agent, -1) == 0) {
            counted = Math.max(counted, rank + 1);
        }
    }

    void reachedExitBarrier(long agent) {
        finished.add(agent);
    }

    boolean isClosed() {
        return closed;
    }

    /** Returns whether this write closed the rendezvous, although the agent's workers had not succeeded. */
    boolean wrote(long agent, RendezvousState state, long nowMillis) {
        if (state != RendezvousState.SHORT_OF_NODES) {
            shortSinceMillis = null;
        } else if (shortSinceMillis == null) {
            shortSinceMillis = nowMillis;
        }
        boolean closes = !closed && state == RendezvousState.CLOSED;
        closed |= closes;
        return closes && !finished.contains(agent);
    }

    void left(long agent) {
        ranks.remove(agent);
        finished.remove(agent);
    }

    void writeTo(StateWriter out) {
        out.each(ranks.entrySet(), entry -> out.number(entry.getKey()).number(entry.getValue()));
        out.each(finished, out::number).number(counted).flag(closed).optional(shortSinceMillis, out::number);
    }

    void readFrom(StateReader in) {
        in.each(() -> ranks.put(in.number(), in.integer()));
        in.each(() -> finished.add(in.number()));
        counted = in.integer();
        closed = in.flag();
        shortSinceMillis = in.optional(in::number);
    }
}
