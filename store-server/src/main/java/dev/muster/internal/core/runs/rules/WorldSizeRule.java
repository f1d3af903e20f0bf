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
        // Ranks that do not count themselves show only by their keys, and only the default group's involve them all.
        boolean allWillShow = use.shape().isWorld()
                || (use.shape().kind() != KeyShape.Kind.FAILURE_SIGNAL
                        && use.session().has(Session.Trait.COUNTED));
        return size != null && !run.isGathered() && member.hasFormed() && allWillShow;
    }

    /** Those who have come count, whether or not they are still here. */
    static boolean allHaveCome(Run run, int arrivalsWithoutSeat, int size) {
        return run.members().size() + arrivalsWithoutSeat >= size;
    }

    /** Whether one that leaves before any exchange is still owed to a head count: this run's, or if it came on top, the next one's. */
    static boolean isYetToBeCounted(Member member, Run run, int size) {
        return !run.isGathered() || member.isLatecomer() || (!member.hasFormed() && run.formedMembers() >= size);
    }
}
