package dev.muster.internal.cli.reap;

import org.jspecify.annotations.Nullable;

/** What the user asked for: every store, one store, or one run of one store. */
record Selection(@Nullable String store, @Nullable Long run) {
    boolean covers(Reported connection) {
        return (store == null || store.equals(connection.store()))
                && (run == null || run.equals(connection.runNumber()));
    }

    boolean names(Reported connection) {
        return run != null && covers(connection);
    }
}
