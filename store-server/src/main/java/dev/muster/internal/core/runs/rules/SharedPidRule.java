package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.torch.KeyShape;

/** Containers share pids, so a connection that passed for a clone is another worker once it takes another rank's step. */
final class SharedPidRule {
    private SharedPidRule() {}

    static boolean isAnotherWorker(KeyUse use, Member member, Run run) {
        long session = use.session().id();
        if (!use.shape().isWorld()
                || member.firstToUseWorldKey() == session
                || member.sessions().size() == 1) {
            return false;
        } else if (use.action() == Action.SET && use.shape().isGloo()) {
            return member.rank() != null && member.rank() != use.shape().rank();
        } else if (use.action() == Action.COUNT && use.shape().kind() == KeyShape.Kind.BARRIER) {
            return member.atWorldBarrier() != Member.NOBODY
                    && member.atWorldBarrier() != session
                    && !run.exchanges().isBarrierPassed();
        }
        return use.session().has(Session.Trait.SHARES_ITS_PID) && member.firstToUseWorldKey() != Member.NOBODY;
    }
}
