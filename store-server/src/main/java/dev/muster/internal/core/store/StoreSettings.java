package dev.muster.internal.core.store;

import dev.muster.internal.core.runs.RunSettings;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How one store behaves.
 *
 * @param inferRuns false for one flat keyspace
 * @param rejoinGraceMillis zero to keep an empty seat open for ever
 * @param staleGraceMillis how long a worker that sends no pid may take to follow its peers into a newer run
 * @param keepPrefixes as user code writes them, one char for each byte
 */
public record StoreSettings(
        boolean inferRuns,
        @Nullable Integer worldSize,
        long rejoinGraceMillis,
        long staleGraceMillis,
        List<String> keepPrefixes,
        boolean adoptWorkers,
        int maxValueBytes,
        int maxQueueLength,
        int maxRuns) {

    public StoreSettings withWorldSize(@Nullable Integer size) {
        return new StoreSettings(
                inferRuns,
                size,
                rejoinGraceMillis,
                staleGraceMillis,
                keepPrefixes,
                adoptWorkers,
                maxValueBytes,
                maxQueueLength,
                maxRuns);
    }

    RunSettings forRuns() {
        return new RunSettings(worldSize, rejoinGraceMillis, staleGraceMillis, maxRuns);
    }
}
