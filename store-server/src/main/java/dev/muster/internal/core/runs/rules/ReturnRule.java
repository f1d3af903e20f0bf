package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/**
 * A process that comes back on a new connection, and asks for an id that was shared before, is re-initialising or shares
 * its pid with another container. Its wait is held until the run closes, which shows a re-init, or for {@link #HOLD_MILLIS}.
 */
final class ReturnRule {
    static final long HOLD_MILLIS = 10_000;

    private ReturnRule() {}

    static boolean holds(KeyUse use, Member member, Run run) {
        return run.isOpen() && looksLikeReinit(use, member, run);
    }

    static Ending.@Nullable Reason reasonToMove(KeyUse use, Member member, Run run) {
        return !run.isOpen() && looksLikeReinit(use, member, run) ? Ending.Reason.REINITIALISED : null;
    }

    private static boolean looksLikeReinit(KeyUse use, Member member, Run run) {
        Session session = use.session();
        KeyShape shape = use.shape();
        boolean isId = shape.isId() || (shape.kind() == KeyShape.Kind.BACKEND && shape.rank() == 0);
        if (use.action() != Action.WAIT || !isId || session.has(Session.Trait.SHARES_ITS_PID)) {
            return false;
        } else if (member.readerOf(use.key()) != Member.NOBODY) {
            return member.firstToUseWorldKey() != session.id();
        } else if (!member.isLatecomer() || !run.exchanges().isReturning(member.founder(), member.process())) {
            return false;
        }
        Member writer = run.writerOf(use.key());
        return run.keys().isPresent(use.key()) && (writer == null || (writer.hasExchanged() && !writer.isLatecomer()));
    }
}
