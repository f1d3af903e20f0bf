package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspace;
import dev.muster.internal.keyspace.Locator;
import dev.muster.internal.limits.Budget.Need;
import dev.muster.internal.runs.KeyShape.Kind;
import dev.muster.internal.runs.KeyShape.Lifetime;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Carries out each request in the keyspace where the router puts it, and tells the rules what happened. */
final class Requests {
    private final Parts parts;
    private final Router router;
    private final Exchanges exchanges;
    private final Waits waits;

    Requests(Parts parts, Router router, Exchanges exchanges, Waits waits) {
        this.parts = parts;
        this.router = router;
        this.exchanges = exchanges;
        this.waits = waits;
    }

    /** Returns the reply, or null if there is none or it comes later. */
    @Nullable
    Reply execute(Session session, Request request) {
        return switch (request.operation()) {
            case VALIDATE -> null;
            case PING -> new Reply.Pong(((Request.Ping) request).nonce());
            case WAIT -> waits.begin(session, ((Request.Wait) request).keys());
            case CANCEL_WAIT -> {
                waits.abandon(session);
                yield Reply.Status.WAIT_CANCELLED;
            }
            case SET -> set(session, (Request.Set) request);
            case GET -> get(session, ((Request.Get) request).key());
            case ADD -> add(session, (Request.Add) request);
            case CHECK -> check(session, ((Request.Check) request).keys());
            case COMPARE_SET -> compareSet(session, (Request.CompareSet) request);
            case DELETE_KEY -> delete(session, ((Request.DeleteKey) request).key());
            case APPEND -> append(session, (Request.Append) request);
            case MULTI_GET -> multiGet(session, ((Request.MultiGet) request).keys());
            case MULTI_SET -> multiSet(session, (Request.MultiSet) request);
            case QUEUE_PUSH -> push(session, (Request.QueuePush) request);
            case QUEUE_POP -> pop(session, ((Request.QueuePop) request).key());
            case QUEUE_LEN -> {
                String key = ((Request.QueueLen) request).key();
                yield new Reply.Count(place(session, key).queueLength(key));
            }
            case BARRIER -> barrier(session, (Request.Barrier) request);
            case NUM_KEYS ->
                new Reply.Count(router.visibleTo(session).stream()
                        .mapToLong(Keyspace::valueCount)
                        .sum());
            case LIST_KEYS -> {
                List<String> keys = new ArrayList<>();
                router.visibleTo(session).forEach(space -> space.listKeys(keys));
                yield new Reply.Keys(keys);
            }
        };
    }

    private @Nullable Reply set(Session session, Request.Set request) {
        KeyShape shape = router.shapeOf(session, request.key());
        Keyspace space = router.place(session, request.key(), shape, Access.SET);
        if (!session.closed) {
            parts.budget()
                    .require(space.growthFrom(request.key(), request.value().capacity()), needOf(shape));
            write(session, space, request.key(), shape, request.value());
        }
        return null;
    }

    private @Nullable Reply multiSet(Session session, Request.MultiSet request) {
        List<String> keys = request.keys();
        Locator locator = router.place(session, keys, Access.SET);
        if (session.closed) {
            return null;
        }
        long growth = 0;
        for (int i = 0; i < keys.size(); i++) {
            // A key named twice frees its old value only once, so no shrinking is counted on.
            growth += Math.max(
                    0,
                    locator.locate(keys.get(i))
                            .growthFrom(keys.get(i), request.values().get(i).capacity()));
        }
        parts.budget().require(growth, Need.ORDINARY);
        KeyShape common = router.commonShape(session, keys);
        for (int i = 0; i < keys.size(); i++) {
            String key = keys.get(i);
            KeyShape shape = common != null ? common : router.shapeOf(session, key);
            write(session, locator.locate(key), key, shape, request.values().get(i));
        }
        return null;
    }

    private void write(Session session, Keyspace space, String key, KeyShape shape, Blob value) {
        if (shape.isFormation()) {
            exchanges.wrote(session, key, shape);
        }
        space.setUnchecked(key, value);
    }

    private Reply get(Session session, String key) {
        KeyShape shape = router.shapeOf(session, key);
        Keyspace space = router.place(session, key, shape, Access.FETCH);
        Blob value = space.get(key);
        if (shape.isPublished() && (value.length() > 0 || space.isPresent(key))) {
            exchanges.read(session, key, shape, Access.FETCH);
        } else if (shape.kind() == Kind.WORKER_COUNT) {
            waits.polled(session, key, shape);
        }
        return new Reply.Value(value);
    }

    private @Nullable Reply multiGet(Session session, List<String> keys) {
        if (keys.isEmpty()) {
            return null;
        }
        Reply values = parts.keyspaces().read(keys, router.place(session, keys, Access.FETCH));
        waits.read(session, keys, Access.FETCH);
        return values;
    }

    private Reply check(Session session, List<String> keys) {
        if (keys.isEmpty()) {
            return Reply.Status.READY;
        }
        String first = keys.get(0);
        KeyShape shape = router.shapeOf(session, first);
        Locator locator = keys.size() == 1
                ? router.place(session, first, shape, Access.POLL)
                : router.place(session, keys, Access.POLL);
        if (parts.keyspaces().allPresent(keys, locator)) {
            if (shape.isFormation() && !session.blockage.isParked()) {
                session.blockage.clear();
            }
            return Reply.Status.READY;
        }
        waits.polled(session, first, shape);
        return Reply.Status.NOT_READY;
    }

    private @Nullable Reply add(Session session, Request.Add request) {
        KeyShape shape = router.shapeOf(session, request.key());
        boolean counts = request.amount() != 0;
        Keyspace space = router.place(session, request.key(), shape, counts ? Access.COUNT : Access.POLL);
        if (session.closed) {
            return null;
        }
        long sum = space.add(request.key(), request.amount(), needOf(shape));
        if (shape.kind() == Kind.BARRIER && counts) {
            exchanges.arrived(session, shape);
        } else if (shape.kind() == Kind.BARRIER) {
            waits.polled(session, request.key(), shape);
        }
        return new Reply.Count(sum);
    }

    private @Nullable Reply barrier(Session session, Request.Barrier request) {
        waits.abandon(session);
        KeyShape shape = router.shapeOf(session, request.key());
        Keyspace space = router.place(session, request.key(), shape, Access.COUNT);
        if (session.closed) {
            return null;
        }
        Reply passed = session.waiter.arrive(space, request.key(), request.size(), needOf(shape));
        if (shape.kind() == Kind.BARRIER) {
            exchanges.arrived(session, shape);
        }
        if (passed == null) {
            waits.blocked(session, request.key(), shape, 1);
        } else {
            session.blockage.clear();
        }
        return passed;
    }

    private Reply compareSet(Session session, Request.CompareSet request) {
        KeyShape shape = router.shapeOf(session, request.key());
        Keyspace space = router.place(session, request.key(), shape, Access.OTHER);
        return new Reply.Value(space.compareSet(request.key(), request.expected(), request.desired(), needOf(shape)));
    }

    private Reply delete(Session session, String key) {
        KeyShape shape = router.shapeOf(session, key);
        boolean deleted = router.place(session, key, shape, Access.OTHER).delete(key);
        Member member = shape.isPublished() ? session.seat(shape.scope()) : null;
        if (member != null) {
            member.run.publications.withdrawn(key);
        }
        return new Reply.Count(deleted ? 1 : 0);
    }

    private @Nullable Reply append(Session session, Request.Append request) {
        place(session, request.key()).append(request.key(), request.value(), Need.ORDINARY);
        return null;
    }

    private @Nullable Reply push(Session session, Request.QueuePush request) {
        place(session, request.key()).push(request.key(), request.value(), Need.ORDINARY);
        return null;
    }

    private @Nullable Reply pop(Session session, String key) {
        return session.waiter.pop(place(session, key), key);
    }

    private Keyspace place(Session session, String key) {
        return router.place(session, key, router.shapeOf(session, key), Access.OTHER);
    }

    private static Need needOf(KeyShape shape) {
        boolean essential =
                shape.isFormation() || shape.kind() == Kind.WORKER_COUNT || shape.kind().lifetime == Lifetime.LAUNCHER;
        return essential ? Need.ESSENTIAL : Need.ORDINARY;
    }
}
