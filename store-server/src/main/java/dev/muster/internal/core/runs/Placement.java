package dev.muster.internal.core.runs;

import dev.muster.internal.core.time.Timers;
import org.jspecify.annotations.Nullable;

/**
 * Decides which run each connection is in. It acts through {@link Runs}; keys, lifetimes and views do not depend on how
 * it decides.
 */
public interface Placement {
    /** The connection has added itself to {@code init/}. */
    void counted(Session session);

    /** The connection has shown itself to be a launcher's or RPC's, which count themselves as ranks do. */
    void stepAside(Session session);

    /** The connection uses a key of the default store, which is no run's own. */
    void usesDefaultStore(Session session);

    /** Returns the run whose keys this use must see, after any move that it calls for, or null if there is none. */
    @Nullable
    Run place(KeyUse use);

    /** Whether the reply to this wait, which has just been placed in the run, must be held back for now. */
    boolean holds(KeyUse wait, Run run);

    /** Call it after the connection is out of {@link Sessions}. */
    void left(Session session);

    void timerFired(Timers.Key timer);
}
