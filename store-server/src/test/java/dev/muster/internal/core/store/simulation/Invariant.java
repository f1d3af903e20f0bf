package dev.muster.internal.core.store.simulation;

import java.util.function.Supplier;

/** The last holds always. The others hold wherever the wire can decide. */
enum Invariant {
    NO_KEY_OF_ANOTHER_RUN_IS_READ,
    NO_HEALTHY_JOB_IS_FENCED,
    NO_HEALTHY_JOB_IS_SPLIT,
    NO_HEALTHY_WORKER_IS_STALE,
    APPLICATION_KEYS_LAST_FOR_THE_JOB,
    NOTHING_IS_LEFT;

    void check(boolean holds, Supplier<String> otherwise) {
        if (!holds) {
            throw new AssertionError(this + ": " + otherwise.get());
        }
    }
}
