package dev.muster.internal.explain.positions;

import java.util.List;

/**
 * How one rank has been getting on, by its own node's clock alone.
 *
 * @param movedMillisAgo since it last began a collective
 * @param waits for each {@link Horizon} in turn, the percentage of each window in which it waited for its peers, newest first
 * @param haunts where it was while it did not wait. Empty unless they were asked for.
 */
public record Pace(
        RankId rank, float collectivesPerSecond, long movedMillisAgo, List<Integer> waits, List<Haunt> haunts) {
    public static final int WINDOWS = 4;
    public static final int MOST_HAUNTS = 8;
    /** For a window that shows nothing, such as one without a collective. */
    public static final int UNKNOWN = -1;

    /** A large delay shows in a few seconds' glances. A small one takes minutes to stand out from chance. */
    public enum Horizon {
        SHORT(9000),
        LONG(60_000);

        private final long windowMillis;

        Horizon(long windowMillis) {
            this.windowMillis = windowMillis;
        }

        public long windowMillis() {
            return windowMillis;
        }

        public long millis() {
            return WINDOWS * windowMillis;
        }
    }

    /** A line, and the percentage of the rank's time that went there. */
    public record Haunt(CodeLine site, int percent) {}

    public int waited(Horizon horizon, int window) {
        int index = (horizon == Horizon.SHORT ? 0 : WINDOWS) + window;
        return index < waits.size() ? waits.get(index) : UNKNOWN;
    }

    public long bytes() {
        return 256 + haunts.stream().mapToLong(haunt -> haunt.site.bytes()).sum();
    }
}
