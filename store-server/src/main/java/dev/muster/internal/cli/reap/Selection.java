package dev.muster.internal.cli.reap;

import org.jspecify.annotations.Nullable;

/** What the user asked for: every store, one store, or one run of one store. */
record Selection(@Nullable String store, @Nullable Long run) {
    boolean covers(Reported connection) {
        return (store == null || store.equals(connection.store()))
                && (run == null || run.equals(connection.runNumber()));
    }

    /** Whether it is one that the user means to end. */
    boolean wants(Reported connection) {
        return names(connection) || (covers(connection) && connection.standing() == Reported.Standing.STALE);
    }

    boolean names(Reported connection) {
        return run != null && covers(connection);
    }
}
