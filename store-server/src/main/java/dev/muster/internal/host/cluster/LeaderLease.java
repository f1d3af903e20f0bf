package dev.muster.internal.host.cluster;

/**
 * Until when no other member can have been elected, so that reads need no entry in the log. Ratis's own check will not
 * do: once an index has been confirmed, it passes every later read of that index, even on a leader that is cut off.
 */
final class LeaderLease {
    /** A tenth less than a follower's election timeout, to allow for clocks that run at different speeds. */
    private static final long MILLIS = RaftTuning.SHORTEST_TIMEOUT_MILLIS * 9 / 10;

    private long untilMillis;

    boolean isHeld(long nowMillis) {
        return nowMillis < untilMillis;
    }

    /** An entry that was sent at this time has been committed. */
    void committed(long sentAtMillis) {
        untilMillis = Math.max(untilMillis, sentAtMillis + MILLIS);
    }

    /**
     * Extends the lease because a majority has answered, but never renews one that has lapsed. By then the answers may
     * be refusals from members that follow a new leader.
     */
    void answered(long sentAtMillis, long nowMillis) {
        if (isHeld(nowMillis)) {
            committed(sentAtMillis);
        }
    }
}
