package dev.muster.internal.core.store;

import static dev.muster.internal.core.store.BlockingRequests.needOf;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.LocatedKeys;
import dev.muster.internal.core.keyspace.ParkedRequests;
import dev.muster.internal.core.keyspace.RepeatedReads;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Recorder;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.KeyShape.Kind;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Carries out each request in the keyspace where the router puts it, and has what happened recorded. */
final class Requests {
    private final StoreSettings settings;
    private final KeyRouter router;
    private final BlockingRequests blocking;
    private final ParkedRequests parked;
    private final RepeatedReads reads;
    private final Recorder recorder;
    private final Budget budget;

    Requests(
            StoreSettings settings,
            KeyRouter router,
            BlockingRequests blocking,
            ParkedRequests parked,
            RepeatedReads reads,
            Recorder recorder,
            Budget budget) {
        this.settings = settings;
        this.router = router;
        this.blocking = blocking;
        this.parked = parked;
        this.reads = reads;
        this.recorder = recorder;
        this.budget = budget;
    }

    /** Returns the reply, or null if there is none or it comes later. */
    @Nullable
    Reply execute(Session session, Request request) {
        return switch (request.operation()) {
            case VALIDATE -> null;
            case PING -> new Reply.Pong(((Request.Ping) request).nonce());
            case WAIT -> blocking.await(session, ((Request.Wait) request).keys());
            case BARRIER ->
                blocking.arrive(session, ((Request.Barrier) request).key(), ((Request.Barrier) request).size());
            case QUEUE_POP -> blocking.pop(session, ((Request.QueuePop) request).key());
            // Any request ends the parked one.
            case CANCEL_WAIT -> Reply.Status.WAIT_CANCELLED;
            case SET -> set(session, List.of(((Request.Set) request).key()), List.of(((Request.Set) request).value()));
            case MULTI_SET -> set(session, ((Request.MultiSet) request).keys(), ((Request.MultiSet) request).values());
            case GET -> get(router.use(session, ((Request.Get) request).key(), Action.FETCH));
            case MULTI_GET -> multiGet(session, ((Request.MultiGet) request).keys());
            case ADD -> add(session, (Request.Add) request);
            case CHECK -> check(session, ((Request.Check) request).keys());
            case COMPARE_SET -> compareSet(session, (Request.CompareSet) request);
            case DELETE_KEY -> delete(router.use(session, ((Request.DeleteKey) request).key(), Action.CHANGE));
            case APPEND -> {
                Request.Append append = (Request.Append) request;
                yield change(
                        session,
                        append.key(),
                        space -> space.append(append.key(), append.value(), settings.maxValueBytes()));
            }
            case QUEUE_PUSH -> {
                Request.QueuePush push = (Request.QueuePush) request;
                yield change(
                        session, push.key(), space -> space.push(push.key(), push.value(), settings.maxQueueLength()));
            }
            case QUEUE_LEN -> {
                String key = ((Request.QueueLen) request).key();
                yield new Reply.Count(
                        router.locate(router.use(session, key, Action.POLL)).queueLength(key));
            }
            case NUM_KEYS -> countIn(router.visibleTo(session));
            case LIST_KEYS -> {
                session.mark(Trait.LISTED_KEYS);
                yield keysIn(router.visibleTo(session));
            }
        };
    }

    static Reply countIn(List<Keyspace> spaces) {
        return new Reply.Count(spaces.stream().mapToLong(Keyspace::valueCount).sum());
    }

    static Reply keysIn(List<Keyspace> spaces) {
        return new Reply.Keys(
                spaces.stream().flatMap(space -> space.keys().stream()).toList());
    }

    /** All or nothing. */
    private @Nullable Reply set(Session session, List<String> keys, List<Blob> values) {
        if (keys.isEmpty()) {
            return null;
        }
        List<KeyUse> uses = router.uses(session, keys, Action.SET);
        LocatedKeys located = router.locate(keys, uses);
        if (session.has(Trait.CLOSED)) {
            return null;
        }
        long growth = 0;
        for (int i = 0; i < keys.size(); i++) {
            // A key named twice frees its old value only once, so no shrinking is counted on.
            growth += Math.max(
                    0, located.space(i).growthFrom(keys.get(i), values.get(i).length()));
        }
        budget.require(growth, keys.size() == 1 ? needOf(uses.get(0).shape()) : Budget.Need.ORDINARY);
        for (int i = 0; i < keys.size(); i++) {
            if (i < uses.size() && uses.get(i).shape().lifetime() == KeyShape.Lifetime.RUN) {
                recorder.wrote(uses.get(i));
                router.publishing(uses.get(i), values.get(i));
            }
            located.space(i).setUnchecked(keys.get(i), values.get(i));
            parked.written(located.space(i), keys.get(i));
        }
        return null;
    }

    private Reply get(KeyUse use) {
        Keyspace space = router.locate(use);
        Blob value = space.get(use.key());
        if (use.shape().isPublished() && (value.length() > 0 || space.isPresent(use.key()))) {
            recorder.read(use);
        } else if (use.shape().kind() == Kind.WORKER_COUNT) {
            blocking.polled(use);
        }
        return new Reply.Value(value);
    }

    private @Nullable Reply multiGet(Session session, List<String> keys) {
        if (keys.isEmpty()) {
            return null;
        }
        List<KeyUse> uses = router.uses(session, keys, Action.FETCH);
        LocatedKeys located = router.locate(keys, uses);
        for (int i = 0; i < uses.size(); i++) {
            if (located.space(i).isPresent(keys.get(i))) {
                recorder.read(uses.get(i));
            }
        }
        return reads.read(located);
    }

    private Reply check(Session session, List<String> keys) {
        if (keys.isEmpty()) {
            return Reply.Status.READY;
        }
        List<KeyUse> uses = router.uses(session, keys, Action.POLL);
        if (!reads.allPresent(router.locate(keys, uses))) {
            blocking.polled(uses.get(0));
            return Reply.Status.NOT_READY;
        } else if (uses.get(0).shape().isFormation()) {
            session.waiting().clear();
        }
        return Reply.Status.READY;
    }

    private @Nullable Reply add(Session session, Request.Add request) {
        KeyUse use = router.use(session, request.key(), request.amount() != 0 ? Action.COUNT : Action.POLL);
        Keyspace space = router.locate(use);
        if (session.has(Trait.CLOSED)) {
            return null;
        }
        long sum = space.add(request.key(), request.amount(), needOf(use.shape()));
        parked.counted(space, request.key(), sum);
        if (use.shape().kind() == Kind.BARRIER && use.isWrite()) {
            recorder.arrived(session, use.shape());
        } else if (use.shape().kind() == Kind.BARRIER) {
            blocking.polled(use);
        }
        return new Reply.Count(sum);
    }

    private @Nullable Reply compareSet(Session session, Request.CompareSet request) {
        KeyUse use = router.use(session, request.key(), Action.CHANGE);
        Keyspace space = router.locate(use);
        if (session.has(Trait.CLOSED)) {
            return null;
        }
        Blob value = space.compareSet(request.key(), request.expected(), request.desired(), needOf(use.shape()));
        parked.written(space, request.key());
        router.comparedAndSet(use);
        return new Reply.Value(value);
    }

    private Reply delete(KeyUse use) {
        Keyspace space = router.locate(use);
        boolean deleted = !use.session().has(Trait.CLOSED) && space.delete(use.key());
        if (deleted) {
            parked.removed(space, use.key());
            recorder.deleted(use);
        }
        return new Reply.Count(deleted ? 1 : 0);
    }

    private @Nullable Reply change(Session session, String key, Consumer<Keyspace> change) {
        Keyspace space = router.locate(router.use(session, key, Action.CHANGE));
        if (!session.has(Trait.CLOSED)) {
            change.accept(space);
            parked.written(space, key);
        }
        return null;
    }
}
