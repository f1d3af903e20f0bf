package dev.muster.internal.net.transport;

import java.time.Duration;

/**
 * The TCP settings with which the kernel drops a connection whose host is unreachable.
 *
 * @param intervalSeconds the silence before the first probe, and between probes
 * @param probes how many may go unanswered, where the timeout cannot be set
 * @param timeoutMillis how long anything sent may go unacknowledged
 */
record KeepAlive(int intervalSeconds, int probes, int timeoutMillis) {
    private static final int LONGEST_INTERVAL_SECONDS = 60;
    private static final int MOST_PROBES = 127;
    private static final int LONGEST_RETRANSMISSION_SECONDS = 120;

    /** Never drops a connection within this time. */
    static KeepAlive deadAfter(Duration deadAfter) {
        int seconds = (int) Math.max(1, deadAfter.toSeconds());
        int interval = Math.max(
                Math.max(1, Math.min(LONGEST_INTERVAL_SECONDS, seconds / 10)), seconds / (MOST_PROBES - 2) + 1);
        // No probe is sent while a reply is unacknowledged. The margin lets one retransmission follow a partition.
        int margin = Math.max(2 * interval, Math.min(seconds, LONGEST_RETRANSMISSION_SECONDS));
        return new KeepAlive(interval, seconds / interval + 2, (seconds + margin) * 1000);
    }
}
