package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Lineage;
import dev.muster.internal.core.runs.Run;

/** Where a member goes that must leave its run. A stale one may not disturb the run that has replaced its own. */
final class NextRunRule {
    sealed interface Decision {}

    record Enter(Run run) implements Decision {}

    record OpenAnother() implements Decision {}

    record Fence() implements Decision {}

    private NextRunRule() {}

    /** A newcomer wants the newest run. */
    static Decision forNewcomer(Run from, Lineage lineage) {
        Run newest = lineage.newest();
        return newest != null && newest != from && newest.isOpen() ? new Enter(newest) : new OpenAnother();
    }

    /** A rank that re-initialises takes each run of its own job in turn, as its peers do. */
    static Decision forReinit(KeyUse use, Run from, Lineage lineage, boolean stale) {
        Run next = lineage.after(from);
        if (next != null
                && next.isOpen()
                && use.shape().isGloo()
                && !next.keys().isPresent(use.key())) {
            // The next run still lacks this rank's gloo address, so the rank belongs there whoever else has joined.
            return new Enter(next);
        } else if (stale) {
            return new Fence();
        }
        while (next != null && isAnotherJobs(next, from)) {
            next = lineage.after(next);
        }
        return next == null ? new OpenAnother() : new Enter(next);
    }

    /**
     * Whether a re-initialising rank must skip the run: other processes have met in it, or it closed before anybody
     * used it, in which case the rank's peers skip it too.
     */
    private static boolean isAnotherJobs(Run run, Run own) {
        return run.series() != own.series() && (run.exchanges().hasMet() || (run.number() == 0 && !run.isOpen()));
    }

    /** A fast rank may pass through a run before a slow one reaches it. The slow one needs the keys that it left there. */
    static boolean awaitsStragglers(Run empty, Lineage lineage) {
        Run earlier = empty;
        for (int kept = 0; kept < 32 && earlier != null && earlier.members().isEmpty(); kept++) {
            earlier = lineage.before(earlier);
        }
        return empty.isFedByPrevious()
                && earlier != null
                && !earlier.members().isEmpty()
                && earlier.series() == empty.series();
    }
}
