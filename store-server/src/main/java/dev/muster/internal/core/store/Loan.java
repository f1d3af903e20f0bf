package dev.muster.internal.core.store;

import dev.muster.protocol.Blob;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Copies from which an agent may answer one connection's reads, until the store sends {@link Effect.Recall}.
 *
 * @param scope the same for all connections that share these keys
 * @param held the addresses that the agent was last lent, with these
 */
public record Loan(long scope, List<Copy> copies, @Nullable Span held) {
    /** A key as it is now. The value is null if it is absent. */
    public record Copy(String key, @Nullable Blob value) {}

    /** The addresses of one gloo group, from one rank up to another. */
    public record Span(long scope, String group, int from, int to) {
        boolean covers(long itsScope, String itsGroup, int rank) {
            return scope == itsScope && from <= rank && rank < to && group.equals(itsGroup);
        }
    }
}
