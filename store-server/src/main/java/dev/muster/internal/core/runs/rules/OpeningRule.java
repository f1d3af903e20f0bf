package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.core.runs.Exchanges;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** All ranks of a group begin alike. One that begins in another way belongs to the next run, though no key repeats. */
final class OpeningRule {
    private OpeningRule() {}

    static @Nullable Reason reasonToMove(KeyUse use, Member member, Run run, boolean sizeIsKnown) {
        KeyShape shape = use.shape();
        Exchanges seen = run.exchanges();
        if (!member.hasFormed() && shape.attempt() >= 0 && seen.attempt() >= 0 && shape.attempt() != seen.attempt()) {
            return Reason.SUPERSEDED;
        }
        // Two groups can safely share a run until members have exchanged, unless the world size is known: then both
        // groups' members would count towards it.
        if (seen.hasOpening(shape.opening())
                || !(seen.hasMet() || (sizeIsKnown && run.number() > 0 && !member.hasFormed()))) {
            return null;
        } else if (!member.hasFormed()) {
            return isNewWorker(use.session(), run) ? Reason.SUPERSEDED : null;
        }
        return beginsAgain(use, member, seen) ? Reason.REINITIALISED : null;
    }

    /**
     * Whether the connection is a new worker. It is not if its process has already formed here through a clone, and
     * this connection was open by then.
     */
    static boolean isNewWorker(Session session, Run run) {
        return !run.exchanges().hasFormed(session.process())
                || run.exchanges().isReturning(session.id(), session.process());
    }

    /**
     * Whether a member that has formed is initialising again. Few steps prove that, because a member may also add
     * backends and subgroups to its present group.
     */
    private static boolean beginsAgain(KeyUse use, Member member, Exchanges seen) {
        KeyShape shape = use.shape();
        Session session = use.session();
        if (shape.isGloo() && use.claimedRank() != null) {
            return true;
        }
        // It passes for a clone, but may be a new store that the program gave to init_process_group.
        boolean newStore = !session.has(Trait.COUNTED)
                && !session.has(Trait.USED_FORMATION_KEY)
                && seen.isReturning(session.id(), member.process());
        return newStore
                && (!seen.hasOpening(shape.openingsOnItsStore())
                        || (shape.involvesAllRanks() && !shape.viaRendezvous()));
    }
}
