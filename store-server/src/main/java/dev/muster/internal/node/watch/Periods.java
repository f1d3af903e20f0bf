package dev.muster.internal.node.watch;

/** The times of watching, which follow from {@code --stall-after}. */
public record Periods(long stallAfterMillis) {
    private static final long SHORTEST_SAMPLE_MILLIS = 100;
    private static final long LONGEST_SAMPLE_MILLIS = 1000;
    private static final int SAMPLES_PER_STALL = 10;
    /** On a busy node a healthy rank can miss a few samples. */
    private static final long SHORTEST_SILENCE_MILLIS = 1000;

    public long sampleMillis() {
        return Math.max(SHORTEST_SAMPLE_MILLIS, Math.min(LONGEST_SAMPLE_MILLIS, stallAfterMillis / SAMPLES_PER_STALL));
    }

    long overdueMillis() {
        return Math.min(2 * sampleMillis(), longestSilenceMillis());
    }

    long longestSilenceMillis() {
        return Math.max(SHORTEST_SILENCE_MILLIS, Math.min(stallAfterMillis / 2, 5 * sampleMillis()));
    }
}
