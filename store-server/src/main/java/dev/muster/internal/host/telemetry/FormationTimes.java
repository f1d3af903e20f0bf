package dev.muster.internal.host.telemetry;

import java.util.Arrays;

/** A histogram of how long runs took to form. Micrometer keeps whole buckets only once Prometheus is loaded. */
public final class FormationTimes {
    private static final double[] BOUNDS_SECONDS = {0.1, 0.5, 1, 5, 15, 60, 300, 1800, Double.POSITIVE_INFINITY};

    private final long[] counts = new long[BOUNDS_SECONDS.length];
    private double sumSeconds;

    public interface Reader<T> {
        T read(double[] boundsSeconds, long[] counts, double sumSeconds);
    }

    synchronized void record(long tookMillis) {
        double seconds = tookMillis / 1000.0;
        int found = Arrays.binarySearch(BOUNDS_SECONDS, seconds);
        counts[found >= 0 ? found : -found - 1]++;
        sumSeconds += seconds;
    }

    public synchronized <T> T read(Reader<T> reader) {
        return reader.read(BOUNDS_SECONDS.clone(), counts.clone(), sumSeconds);
    }
}
