package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.time.Timers;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Queued items that are promised to the connections that were woken for them. A blocking pop is a WAIT and then a
 * QUEUE_POP, so the WAIT claims an item. A plain wait on a queue looks the same and never pops, so a claim must lapse.
 */
final class Claims {
    private static final long LAPSE_MILLIS = 500;

    private final Timers timers;
    private final Map<Long, KeyRef> byConnection = new LinkedHashMap<>();
    private final Map<KeyRef, Integer> counts = new TreeMap<>();

    Claims(Timers timers) {
        this.timers = timers;
    }

    boolean hasUnclaimedItem(Keyspace space, String key) {
        int length = space.queueLength(key);
        return length > 0 && length > counts.getOrDefault(new KeyRef(space, key), 0);
    }

    boolean has(long connection) {
        return byConnection.containsKey(connection);
    }

    void add(long connection, KeyRef queue) {
        byConnection.put(connection, queue);
        counts.merge(queue, 1, Integer::sum);
        timers.setIfAbsent(Timers.Purpose.QUEUE_CLAIM, connection, LAPSE_MILLIS);
    }

    /** Returns the queue, if the connection had a claim. */
    @Nullable
    KeyRef remove(long connection) {
        KeyRef queue = byConnection.isEmpty() ? null : byConnection.remove(connection);
        if (queue != null) {
            counts.computeIfPresent(queue, (unused, count) -> count == 1 ? null : count - 1);
            timers.cancel(Timers.Purpose.QUEUE_CLAIM, connection);
        }
        return queue;
    }

    void writeTo(StateWriter out) {
        out.each(byConnection.entrySet(), entry -> entry.getValue().writeTo(out.number(entry.getKey())));
    }

    void readFrom(StateReader in) {
        in.each(() -> add(in.number(), KeyRef.read(in)));
    }
}
