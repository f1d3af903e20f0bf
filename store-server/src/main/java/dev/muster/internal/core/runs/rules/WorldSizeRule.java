package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** With {@code --world-size N}, no group forms until N workers have come, and worker N + 1 starts the next run. */
final class WorldSizeRule {
    private WorldSizeRule() {}

    static Ending.@Nullable Reason reasonToMove(KeyUse use, Member member, Run run, @Nullable Integer size) {
        boolean oneTooMany = size != null
                && !member.hasFormed()
                && run.formedMembers() >= size
                && OpeningRule.isNewWorker(use.session(), run);
        return oneTooMany ? Ending.Reason.WORLD_FULL : null;
    }

    static boolean holds(KeyUse use, Member member, Run run, @Nullable Integer size) {
        // Hold a wait only if every rank is sure to be seen. Ranks that do not add to init/ are seen only through
        // their keys, and only the default group's keys are used by every rank.
        boolean allWillShow = use.shape().isWorld()
                || (use.shape().kind() != KeyShape.Kind.FAILURE_SIGNAL
                        && use.session().has(Session.Trait.COUNTED));
        return size != null && !run.isGathered() && member.hasFormed() && allWillShow;
    }

    /** Those who have come count, whether or not they are still here. */
    static boolean allHaveCome(Run run, int arrivalsWithoutSeat, int size) {
        return run.members().size() + arrivalsWithoutSeat >= size;
    }

    /**
     * Whether a member that leaves before any exchange must still count towards a world size: this run's if it is
     * still gathering, or the next run's if the member came after this one was full.
     */
    static boolean isYetToBeCounted(Member member, Run run, int size) {
        return !run.isGathered() || member.isLatecomer() || (!member.hasFormed() && run.formedMembers() >= size);
    }
}
