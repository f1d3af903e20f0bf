package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.limits.Recent;
import java.util.Map;

/** What the first process of each {@code mp.spawn} call has done. Its siblings wait for it, and dial nobody. */
public final class SpawnCalls {
    private static final int MOST_REMEMBERED = 16_384;

    private record Child(String call, int index) {}

    private record Progress(int declarations, int lastPort) {}

    private static final Progress ENDED = new Progress(Integer.MAX_VALUE, -1);

    private final Map<Child, Progress> children = Recent.map(MOST_REMEMBERED);

    public void declared(String call, int index, int port) {
        children.merge(
                new Child(call, index),
                new Progress(1, port),
                (before, now) -> before.equals(ENDED) ? before : new Progress(before.declarations + 1, port));
    }

    public void ended(String call, int index) {
        if (index == 0) {
            children.put(new Child(call, 0), ENDED);
        }
    }

    /** Whether it has ended, or has gone to another port, so that this sibling's host must be someone else. */
    boolean firstHostsElsewhere(String call, int index, int port) {
        Progress first = children.get(new Child(call, 0));
        Progress own = children.get(new Child(call, index));
        return first != null && own != null && first.declarations >= own.declarations && first.lastPort != port;
    }
}
