package dev.muster.internal.core.store;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.runs.Worker;
import org.jspecify.annotations.Nullable;

/** What stores report, for logs, metrics and the history. Nothing here may change a store. */
public interface StoreEvents {
    /** The store is null for the admin port. */
    default void refused(@Nullable String store, Refusal reason, @Nullable Worker worker, String detail) {}

    default void happened(String store, RunEvent event) {}

    default void ended(EndedRun run, long nowMillis) {}

    /** torchrun is starting its workers once more. */
    default void restarted(String store, long nowMillis) {}

    default void storeFailed(String store, int connections, Throwable fault) {}
}
