package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Locator;
import dev.muster.internal.limits.Budget;
import dev.muster.internal.runs.KeyShape.Kind;
import dev.muster.protocol.Reply;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Takes a WAIT from its arrival to its answer, through any holds and moves on the way. */
final class Waits {
    private final Parts parts;
    private final Router router;
    private final Exchanges exchanges;
    private final Holds holds;
    private final Progress progress;

    Waits(Parts parts, Router router, Exchanges exchanges, Holds holds, Progress progress) {
        this.parts = parts;
        this.router = router;
        this.exchanges = exchanges;
        this.holds = holds;
        this.progress = progress;
    }

    @Nullable
    Reply begin(Session session, List<String> keys) {
        abandon(session);
        if (keys.isEmpty()) {
            return Reply.Status.READY;
        }
        KeyShape first = router.shapeOf(session, keys.get(0));
        Locator locator = keys.size() == 1
                ? router.place(session, keys.get(0), first, Access.WAIT)
                : router.place(session, keys, Access.WAIT);
        if (session.closed) {
            return null;
        }
        // Placing it may have completed the very gathering that held it.
        if (session.heldIn != null && session.holdTimer == null && session.heldIn.gathered) {
            holds.release(session);
        }
        if (session.heldIn == null && session.waiter.await(keys, locator) != null) {
            return satisfied(session, keys, first);
        }
        boolean essential = first.isFormation() || first.kind().lifetime == KeyShape.Lifetime.STORE;
        parts.keyspaces().pin(keys, essential ? Budget.Need.ESSENTIAL : Budget.Need.ORDINARY);
        session.awaited = keys;
        blocked(session, keys.get(0), first, keys.size());
        return null;
    }

    /** Places the connection's WAIT afresh, as its keys may now live elsewhere. */
    void again(Session session) {
        List<String> keys = session.awaited;
        if (keys != null && !session.closed) {
            Reply reply = begin(session, keys);
            if (reply != null) {
                session.send(reply);
            }
        }
    }

    /** Ends whatever the connection was blocked on, with no reply. */
    void abandon(Session session) {
        if (session.awaited != null) {
            parts.keyspaces().unpin(session.awaited);
            session.awaited = null;
        }
        holds.release(session);
        session.waiter.cancel();
        session.blockage.pause(parts.timers().nowMillis());
    }

    /** A keyspace has answered a request that was parked. */
    void answered(Session session, Reply reply) {
        List<String> keys = session.awaited;
        if (keys == null) {
            session.blockage.clear();
            session.send(reply);
        } else if (keys.size() > 1 && lostAFormationKey(session, keys)) {
            parts.backlog().rewait(session);
        } else {
            abandon(session);
            session.send(satisfied(session, keys, router.shapeOf(session, keys.get(0))));
        }
    }

    void blocked(Session session, String key, KeyShape shape, int keyCount) {
        session.blockage.park(key, shape, keyCount, parts.timers().nowMillis());
        watchRun(session, shape);
    }

    /** Applications poll flags that may never be set, so only the keys that form a group count as polled. */
    void polled(Session session, String key, KeyShape shape) {
        if ((shape.isFormation() || shape.kind() == Kind.WORKER_COUNT) && !session.blockage.isParked()) {
            session.blockage.poll(key, shape, parts.timers().nowMillis());
            watchRun(session, shape);
        }
    }

    /** Tells the rules of each formation key among those that a request found. */
    void read(Session session, List<String> keys, Access access) {
        if (router.commonShape(session, keys) == null) {
            for (String key : keys) {
                KeyShape shape = router.shapeOf(session, key);
                if (shape.isPublished() && router.locate(session, shape).isPresent(key)) {
                    exchanges.read(session, key, shape, access);
                }
            }
        }
    }

    private Reply satisfied(Session session, List<String> keys, KeyShape first) {
        // A master's every look at the count begins with a WAIT that succeeds.
        if (first.kind() != Kind.WORKER_COUNT && first.kind() != Kind.DUMP_SIGNAL) {
            session.blockage.clear();
        }
        if (keys.size() == 1) {
            exchanges.read(session, keys.get(0), first, Access.WAIT);
        } else {
            read(session, keys, Access.WAIT);
        }
        return Reply.Status.READY;
    }

    /** Whether a key that the wait had seen was since withdrawn with its writer. */
    private boolean lostAFormationKey(Session session, List<String> keys) {
        return router.commonShape(session, keys) == null
                && keys.stream().anyMatch(key -> {
                    KeyShape shape = router.shapeOf(session, key);
                    return shape.isPublished() && !router.locate(session, shape).isPresent(key);
                });
    }

    private void watchRun(Session session, KeyShape shape) {
        Member member = shape.isFormation() ? session.seat(shape.scope()) : null;
        if (member != null) {
            progress.watch(member.run);
        }
    }
}
