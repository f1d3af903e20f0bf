package dev.muster.internal.core.time;

import java.util.ArrayDeque;

/** The times in which Muster itself may have held a job up. They do not count towards {@code --hang-timeout}. */
public final class Outages {
    private static final int MOST_KEPT = 256;
    /** An owner that is this late for its next {@link #tick} was suspended. */
    private static final long SUSPENDED_MILLIS = 1500;

    private record Span(long fromMillis, long toMillis) {}

    /** In order, and apart from each other. */
    private final ArrayDeque<Span> spans = new ArrayDeque<>();

    private long tickedAtMillis;

    public Outages(long nowMillis) {
        tickedAtMillis = nowMillis;
    }

    /** Call it at least twice a second, and before {@link #discount}. */
    public void tick(long nowMillis, boolean isOut) {
        if (isOut || nowMillis - tickedAtMillis > SUSPENDED_MILLIS) {
            add(tickedAtMillis, nowMillis);
        }
        tickedAtMillis = nowMillis;
    }

    /** For an outage that has lasted until now. */
    public void add(long fromMillis, long nowMillis) {
        long from = fromMillis;
        while (!spans.isEmpty() && spans.getLast().toMillis >= from) {
            from = Math.min(from, spans.removeLast().fromMillis);
        }
        spans.add(new Span(from, nowMillis));
        if (spans.size() > MOST_KEPT) {
            // Joining the oldest two errs on the side of waiting longer.
            spans.addFirst(new Span(spans.remove().fromMillis, spans.remove().toMillis));
        }
    }

    /** How much of a wait that has lasted until now was outside every outage. */
    public long discount(long lastedMillis, long nowMillis) {
        long beganAtMillis = nowMillis - lastedMillis;
        return lastedMillis
                - spans.stream()
                        .mapToLong(span -> Math.max(0, span.toMillis - Math.max(span.fromMillis, beganAtMillis)))
                        .sum();
    }
}
