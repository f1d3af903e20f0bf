package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.ProcessId;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.RunState;
import dev.muster.internal.core.runs.Runs;
import org.jspecify.annotations.Nullable;

/** An address set again is a restart if the group had formed, and a duplicate rank if it was still forming. */
final class DuplicateRule {
    private DuplicateRule() {}

    /** Whether a repeated address, which is about to close this run, came too early for a restart. */
    static boolean wasStillForming(KeyUse use, Run run, Runs runs) {
        // Lazy gloo forms without meeting, and without pids its re-init looks like a second process.
        boolean unmet = !run.exchanges().hasMet() && use.session().process().isKnown();
        return run.state() == RunState.FORMING
                && (unmet || runs.anyWaits(run, awaited -> awaited.isGloo() && awaited.isWorld()));
    }

    /** The member of the earlier run that holds the rank which this step claims, if it is another live process. */
    static @Nullable Member firstClaimant(KeyUse use, Run earlier) {
        Member first = use.shape().isGloo() && use.claimedRank() != null ? earlier.writerOf(use.key()) : null;
        ProcessId second = use.session().process();
        return first == null || (second.isKnown() && earlier.exchanges().hasFormed(second)) ? null : first;
    }
}
