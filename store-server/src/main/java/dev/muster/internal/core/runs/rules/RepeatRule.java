package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** A step that a group takes only once, taken again, belongs to the next run. */
final class RepeatRule {
    private RepeatRule() {}

    static @Nullable Reason reasonToMove(KeyUse use, Member member, Run run) {
        KeyShape shape = use.shape();
        // Within one run, the names of subgroups and pairs do get used again.
        if (!shape.isFormation() || (member.hasFormed() && !shape.isWorld())) {
            return null;
        }
        if (use.action() == Action.SET && shape.isPublished() && run.keys().isPresent(use.key())) {
            return run.writerOf(use.key()) == member ? Reason.REINITIALISED : Reason.SUPERSEDED;
        } else if (use.action() == Action.COUNT && shape.kind() == KeyShape.Kind.BARRIER && shape.isWorld()) {
            if (member.atWorldBarrier() != Member.NOBODY) {
                return Reason.REINITIALISED;
            }
            return run.exchanges().isBarrierPassed() ? Reason.SUPERSEDED : null;
        }
        return use.action() == Action.WAIT
                        && member.readerOf(use.key()) == use.session().id()
                ? Reason.REINITIALISED
                : null;
    }
}
