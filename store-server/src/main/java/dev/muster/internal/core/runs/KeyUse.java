package dev.muster.internal.core.runs;

import dev.muster.internal.core.torch.KeyShape;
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

    /** A read by a connection that has listed the keys, as monitors do and groups and launchers never. */
    public boolean isObserving() {
        return !isWrite() && session.has(Session.Trait.LISTED_KEYS);
    }

    /** The rank in the default group that only this step's author can have, or null. */
    public @Nullable Integer claimedRank() {
        return action == Action.SET && shape.subgroup() == null && shape.rank() >= 0 ? shape.rank() : null;
    }
}
