package dev.muster.internal.host.cluster;

import dev.muster.internal.core.limits.Budget;

/**
 * Shares out what a data folder can have of its volume. At its largest the folder holds the jobs' data three times: in
 * the old snapshot, in the log since then, and in the new snapshot.
 *
 * @param capacityBytes what the folder holds now, and what is free beside it
 */
record DiskRoom(long capacityBytes) {
    /** With less than this free, a member stops writing until there is room again. */
    static final long SPARE_BYTES = 16 << 20;

    static final long NO_LIMIT = Long.MAX_VALUE;

    private static final int COPIES = 3;
    private static final long MOST_LOG_BYTES = 32 << 20;

    /** Enough for ordinary jobs to form and go on. */
    private static final long WORKING_BYTES = 4 << 20;

    /** The spare room, and two segments of the log that a snapshot cannot free yet. */
    private static final long FIXED_BYTES = SPARE_BYTES + 2 * RaftTuning.SEGMENT_SIZE.getSize();

    /** On less, a server would fill its own disk, and wait for room for ever. */
    static final long LEAST_BYTES = FIXED_BYTES + (COPIES + 1) * WORKING_BYTES;

    /** The smallest volume that has room for this much data. */
    static long volumeFor(long dataBytes) {
        return COPIES * dataBytes + FIXED_BYTES + MOST_LOG_BYTES;
    }

    /** How much of the log a snapshot replaces, at least. */
    long logBytes() {
        return Math.max(WORKING_BYTES, Math.min(MOST_LOG_BYTES, capacityBytes / 8));
    }

    long dataBytes() {
        return Math.max(WORKING_BYTES, (capacityBytes - FIXED_BYTES - logBytes()) / COPIES);
    }

    /**
     * The limit that the log should hold. If something else has filled the volume, it leaves the running jobs room to go
     * on, as they are not the cause. It ignores small changes, each of which would cost an entry.
     */
    long limitAfter(long limitNow, long usedBytes, long maxBytes) {
        long wanted = Math.max(dataBytes(), Math.min(limitNow, Budget.limitThatHolds(usedBytes + WORKING_BYTES)));
        if (wanted >= maxBytes) {
            return NO_LIMIT;
        }
        return Math.abs(wanted - limitNow) > wanted / 8 ? wanted : limitNow;
    }
}
