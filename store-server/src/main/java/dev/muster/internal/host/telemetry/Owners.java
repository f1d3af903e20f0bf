package dev.muster.internal.host.telemetry;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.attempts.Owner;
import java.util.Map;
import java.util.Objects;

/** Whose the jobs are, as their agents have said. A job may be gone before its last run is in the history. Thread-safe. */
public final class Owners {
    private static final int MOST_KEPT = 16_384;

    private record RunId(String job, long number) {}

    private final Map<String, Owner> ofJobs = Recent.map(MOST_KEPT);
    /** Two users may give their jobs one name. */
    private final Map<RunId, Owner> ofRuns = Recent.map(MOST_KEPT);

    Owners() {}

    /** The run is zero if the command has had none. */
    public synchronized void note(String job, long run, Owner owner) {
        ofJobs.remove(job);
        ofJobs.put(job, owner);
        if (run != 0) {
            ofRuns.put(new RunId(job, run), owner);
        }
    }

    public synchronized Owner of(String job) {
        return ofJobs.getOrDefault(job, Owner.UNKNOWN);
    }

    /** For a run that has ended. */
    public synchronized Owner take(String job, long run) {
        return Objects.requireNonNullElse(ofRuns.remove(new RunId(job, run)), of(job));
    }
}
