package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import org.jspecify.annotations.Nullable;

/**
 * The refusals of one address, for one reason, on one store.
 *
 * @param store null for the admin port
 * @param latest the connection refused last; null where there is none to name, as when descriptors run out
 * @param detail what it did, as a clause such as "it sent TLS"
 */
public record RefusedClient(
        @Nullable String store,
        Refusal reason,
        @Nullable Worker latest,
        String detail,
        long count,
        long firstAtMillis,
        long lastAtMillis) {}
