package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Exchanges;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.torch.KeyShape;

/**
 * A rank that is ahead of its peers joins the old run, as nothing has closed it yet. So when the next run begins, those
 * who have no tie to the old one go along, with the keys that they have published.
 */
final class LatecomerRule {
    private LatecomerRule() {}

    /** Takes the {@link KeyShape#opening} with which the next run began. */
    static boolean goesAlong(Member member, Run run, int opening) {
        if (!member.hasFormed()) {
            return member.isLatecomer() || neverBegan(run);
        }
        if (run.isReplacement(member)
                && !member.hasExchanged()
                && !run.exchanges().hasMet()) {
            // It passed for a restarted rank, but the others have begun again too.
            return run.exchanges().hasOpening(opening);
        }
        boolean beganAlike =
                run.exchanges().hasOpening(opening) && !run.exchanges().hasOpening(opening & KeyShape.GLOO_OPENINGS);
        return beganAlike && isAhead(member, run);
    }

    /** Whether what it has done in the run may have been the start of the next one. */
    static boolean isAhead(Member member, Run run) {
        Exchanges seen = run.exchanges();
        // Late ranks may well form a subgroup among themselves. That says little unless the whole group has met.
        return member.isLatecomer()
                && (!member.hasExchanged()
                        || seen.hasWorldMet()
                        || seen.isReturning(member.founder(), member.process()));
    }

    /** A run that closed before anyone met holds nothing that a member who has not formed could need. */
    static boolean neverBegan(Run run) {
        Ending ending = run.ending();
        return ending != null && !run.exchanges().hasMet() && ending.reason() != Ending.Reason.REINITIALISED;
    }
}
