package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.DeclaredKeys;
import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.torch.GlooAddress;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Chooses what an agent may answer by itself. A copy lags its key by a trip over the link, so only two kinds are lent:
 * gloo's addresses, which are written once, and the absence of a failure signal, which a watchdog will ask for again.
 */
final class Lending {
    /**
     * Addresses are lent ahead, because a rank that reads one usually reads the next. This bounds the waste if not.
     */
    private static final int MOST_AHEAD_BYTES = 128 * 1024;

    private static final int MOST_AHEAD = 64;
    private static final int LONGEST_KEY = 256;

    private final KeyRouter router;
    private final DeclaredKeys keys;

    Lending(KeyRouter router, DeclaredKeys keys) {
        this.router = router;
        this.keys = keys;
    }

    /** The key of a request that may earn a loan, or null. */
    private static @Nullable String keyOf(Request request) {
        if (request instanceof Request.Check check && check.keys().size() == 1) {
            return check.keys().get(0);
        }
        return request instanceof Request.Get get ? get.key() : null;
    }

    @Nullable
    Loan after(Session session, Request answered, Loan.@Nullable Span held) {
        String key = keyOf(answered);
        // An agent matches requests by their bytes, and releases before 2.2 encode them differently.
        if (key == null || key.length() > LONGEST_KEY || session.isBefore22()) {
            return null;
        }
        KeyUse use = router.use(session, key, KeyUse.Action.FETCH);
        KeyShape.Kind wanted =
                answered instanceof Request.Get ? KeyShape.Kind.GLOO_ADDRESS : KeyShape.Kind.FAILURE_SIGNAL;
        Keyspace space = use.shape().kind() == wanted ? keys.lendable(use) : null;
        if (space == null) {
            return null;
        } else if (wanted == KeyShape.Kind.GLOO_ADDRESS) {
            return addressesFrom(use, space, held);
        }
        return space.lendAbsence(key) ? new Loan(space.id(), List.of(new Loan.Copy(key, null)), held) : null;
    }

    private Loan addressesFrom(KeyUse first, Keyspace space, Loan.@Nullable Span held) {
        String group = GlooAddress.groupOf(first.key());
        int from = first.shape().rank();
        if (held != null && held.covers(space.id(), group, from)) {
            // The agent was already lent this address. A node's ranks run in step, so several ask before the loan
            // arrives.
            return new Loan(space.id(), List.of(), held);
        }
        List<Loan.Copy> copies = new ArrayList<>();
        for (int bytes = 0; copies.size() < MOST_AHEAD; ) {
            KeyUse use = router.use(first.session(), group + (from + copies.size()), KeyUse.Action.FETCH);
            Blob value = use.shape().kind() == KeyShape.Kind.GLOO_ADDRESS && keys.lendable(use) != null
                    ? space.lend(use.key(), MOST_AHEAD_BYTES - bytes)
                    : null;
            if (value == null) {
                break;
            }
            copies.add(new Loan.Copy(use.key(), value));
            bytes += value.length();
        }
        return new Loan(space.id(), copies, new Loan.Span(space.id(), group, from, from + copies.size()));
    }
}
