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

    /** Whether the member moves on to the next run, which began with this {@link KeyShape#opening}. */
    static boolean goesAlong(Member member, Run run, int opening) {
        if (!member.hasFormed()) {
            return member.isLatecomer() || neverBegan(run);
        }
        if (run.isReplacement(member)
                && !member.hasExchanged()
                && !run.exchanges().hasMet()) {
            // The member looked like the replacement of one rank, but the other ranks have restarted too.
            return run.exchanges().hasOpening(opening);
        }
        boolean beganAlike =
                run.exchanges().hasOpening(opening) && !run.exchanges().hasOpening(opening & KeyShape.GLOO_OPENINGS);
        return beganAlike && isAhead(member, run);
    }

    /** Whether what it has done in the run may have been the start of the next one. */
    static boolean isAhead(Member member, Run run) {
        Exchanges seen = run.exchanges();
        // Late ranks of this run may form a subgroup among themselves. So an exchange between latecomers suggests a
        // new run only if the whole group has already met, or the process has formed here before.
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
