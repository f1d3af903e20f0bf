package dev.muster.internal.runs;

import dev.muster.internal.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** One connection doing one thing with one key: the evidence that placement goes by. */
public record KeyUse(Session session, String key, KeyShape shape, Action action) {
    public enum Action {
        SET,
        /** An ADD of anything but zero, or an arrival at a barrier. */
        COUNT,
        /** Any other write. */
        CHANGE,
        WAIT,
        FETCH,
        /** A CHECK, an ADD of zero, or a queue's length. */
        POLL
    }

    public boolean isWrite() {
        return action == Action.SET || action == Action.COUNT || action == Action.CHANGE;
    }

    /** The rank in the default group that only this step's author can have, or null. */
    public @Nullable Integer claimedRank() {
        return action == Action.SET && shape.subgroup() == null && shape.rank() >= 0 ? shape.rank() : null;
    }
}
