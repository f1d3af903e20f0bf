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
        // Until a run has met, sharing it with another group harms neither, unless their members are counted together.
        if (seen.hasOpening(shape.opening())
                || !(seen.hasMet() || (sizeIsKnown && run.number() > 0 && !member.hasFormed()))) {
            return null;
        } else if (!member.hasFormed()) {
            return isNewWorker(use.session(), run) ? Reason.SUPERSEDED : null;
        }
        return beginsAgain(use, member, seen) ? Reason.REINITIALISED : null;
    }

    /** A rank's first formation key may come through a clone, so its own connection is not new to the run. */
    static boolean isNewWorker(Session session, Run run) {
        return !run.exchanges().hasFormed(session.process())
                || run.exchanges().isReturning(session.id(), session.process());
    }

    /** A member may add backends and subgroups as it goes, so few of its steps tell. */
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
