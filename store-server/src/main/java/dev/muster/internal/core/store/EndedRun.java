package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.runs.RunSummary;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A run that is over, as its store last saw it.
 *
 * @param roster null if the run is inferred
 * @param cutShort whether its store closed while it was open
 */
public record EndedRun(
        String store, RunSummary run, @Nullable Roster roster, boolean cutShort) {
    public static final String UNKNOWN = "unknown";
    public static final List<String> OUTCOMES = Stream.concat(
                    Arrays.stream(RunResult.Outcome.values()).map(RunResult.Outcome::label), Stream.of(UNKNOWN))
            .toList();

    private static final int MOST_HOSTS = 1024;

    public String outcome() {
        return roster == null || (cutShort && roster.firstFailure() == null)
                ? UNKNOWN
                : roster.outcome().label();
    }

    /** Returns a copy that has just enough seats to show its hosts. */
    public EndedRun withOneSeatPerHost() {
        return new EndedRun(store, run, roster == null ? null : roster.withOneEntryPerHost(MOST_HOSTS), cutShort);
    }

    /** Returns a copy for the log's archive. A large run's seats take a lot of memory. */
    public EndedRun withoutSeats() {
        return new EndedRun(store, run, roster == null ? null : roster.withoutEntries(), cutShort);
    }
}
