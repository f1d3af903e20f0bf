package dev.muster.internal.web.api;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.MemberState;
import org.jspecify.annotations.Nullable;

/** The one word that a rank is shown with, on the page and in {@code muster status}. Trouble comes first. */
enum Condition {
    DUPLICATE,
    LOST,
    MISSING,
    /** A stuck collective waits for it. */
    FLAGGED,
    /** Its node's agent has not resumed its link, or the cluster cannot say whether it has. */
    OUT_OF_TOUCH,
    SLOW,
    /** In a stuck run. To the store, a rank that hangs in a collective is active. */
    CONNECTED,
    ACTIVE,
    JOINED,
    WAITING,
    DRAINING,
    MOVED_ON,
    STALE;

    /** By the store's evidence alone. */
    static Condition of(StoreView.Connection connection) {
        return of(MemberState.of(connection));
    }

    static Condition of(MemberState state) {
        return valueOf(state.name());
    }

    /** What a finding makes of the ranks that it names. */
    static @Nullable Condition ofThoseNamedBy(Finding.Kind kind) {
        return switch (kind) {
            case DUPLICATE_RANK -> DUPLICATE;
            case LOST_WORKER -> LOST;
            case MISSING_RANK -> MISSING;
            case STUCK_COLLECTIVE -> FLAGGED;
            default -> null;
        };
    }
}
