package dev.muster.internal.host.replica;

import dev.muster.internal.net.link.Link;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Decides when a leader stops waiting for an agent that is out of touch. Silence proves nothing, so it waits for as long as
 * the agent does. Only a lifeline shows whether the agent's process has ended.
 */
final class AwaitedLinks {
    private final Map<Long, Long> untilMillis = new LinkedHashMap<>();
    private final Map<Long, Integer> openLifelines = new HashMap<>();
    private final Set<Long> ended = new HashSet<>();

    boolean isEmpty() {
        return untilMillis.isEmpty();
    }

    /** @param patienceMillis how long its agent goes on dialling */
    void await(long link, long patienceMillis, long nowMillis) {
        untilMillis.put(link, nowMillis + Link.RETURN_MILLIS + (ended.contains(link) ? 0 : patienceMillis));
    }

    /** It is back, or over. */
    void forget(long link) {
        untilMillis.remove(link);
        ended.remove(link);
    }

    void lifelineOpened(long link) {
        openLifelines.merge(link, 1, Integer::sum);
        ended.remove(link);
    }

    void lifelineClosed(long link) {
        openLifelines.computeIfPresent(link, (unused, count) -> count == 1 ? null : count - 1);
    }

    void processEnded(long link, long nowMillis) {
        ended.add(link);
        untilMillis.computeIfPresent(link, (unused, until) -> Math.min(until, nowMillis + Link.RETURN_MILLIS));
    }

    /** An agent whose host still keeps its lifeline open may be suspended, and is waited for however long that takes. */
    List<Long> takeOverdue(long nowMillis) {
        List<Long> overdue = untilMillis.entrySet().stream()
                .filter(awaited -> awaited.getValue() <= nowMillis)
                .map(Map.Entry::getKey)
                .filter(link -> ended.contains(link) || !openLifelines.containsKey(link))
                .toList();
        overdue.forEach(this::forget);
        return overdue;
    }
}
