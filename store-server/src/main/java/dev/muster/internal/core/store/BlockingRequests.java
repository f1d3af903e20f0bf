package dev.muster.internal.core.store;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.LocatedKeys;
import dev.muster.internal.core.keyspace.ParkedRequest;
import dev.muster.internal.core.keyspace.ParkedRequests;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Recorder;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.core.torch.KeyShape.Kind;
import dev.muster.protocol.Reply;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Takes a wait, barrier or pop from its arrival to its answer, through any holds and moves on the way. Each method that
 * returns a reply returns null if the request is parked.
 */
final class BlockingRequests {
    private final KeyRouter router;
    private final ParkedRequests parked;
    private final Runs runs;
    private final Recorder recorder;
    private final Timers timers;

    BlockingRequests(KeyRouter router, ParkedRequests parked, Runs runs, Recorder recorder, Timers timers) {
        this.router = router;
        this.parked = parked;
        this.runs = runs;
        this.recorder = recorder;
        this.timers = timers;
    }

    @Nullable
    Reply await(Session session, List<String> keys) {
        if (keys.isEmpty()) {
            return Reply.Status.READY;
        }
        List<KeyUse> uses = router.uses(session, keys, Action.WAIT);
        LocatedKeys located = router.locate(keys, uses);
        KeyUse first = uses.get(0);
        if (session.has(Trait.CLOSED)) {
            return null;
        } else if (router.isHeld(uses)) {
            parked.hold(session.id(), located, needOf(first.shape()));
        } else if (parked.await(session.id(), located, needOf(first.shape()))) {
            return satisfied(uses);
        }
        noteBlocked(first, keys.size());
        return null;
    }

    @Nullable
    Reply arrive(Session session, String key, long size) {
        KeyUse use = router.use(session, key, Action.COUNT);
        Keyspace space = router.locate(use);
        if (session.has(Trait.CLOSED)) {
            return null;
        }
        boolean passed = parked.arrive(session.id(), space, key, size, needOf(use.shape()));
        if (use.shape().kind() == Kind.BARRIER) {
            recorder.arrived(session, use.shape());
        }
        return answerOrNote(use, passed ? Reply.Status.READY : null);
    }

    @Nullable
    Reply pop(Session session, String key) {
        KeyUse use = router.use(session, key, Action.CHANGE);
        Keyspace space = router.locate(use);
        return session.has(Trait.CLOSED) ? null : answerOrNote(use, parked.pop(session.id(), space, key));
    }

    /** Ends whatever the connection was blocked on, with no reply. */
    void abandon(Session session) {
        parked.cancel(session.id());
        session.waiting().pause(timers.nowMillis());
    }

    /** Starts the connection's parked request again if its keys now live elsewhere, or its hold has changed. */
    @Nullable
    Reply placeAgain(Session session) {
        ParkedRequest request = parked.of(session.id());
        if (request == null) {
            return null;
        }
        List<String> keys = request.keys().keys();
        boolean isWait = request.kind() == ParkedRequest.Kind.WAIT || request.kind() == ParkedRequest.Kind.HELD_WAIT;
        // Locate a barrier's key as a poll, because a second arrival at an init barrier would look like a re-init.
        List<KeyUse> uses = router.uses(session, keys, isWait ? Action.WAIT : Action.POLL);
        boolean sameSpaces =
                router.locate(keys, uses).spaces().equals(request.keys().spaces());
        if (session.has(Trait.CLOSED)
                || (sameSpaces
                        && (isWait && router.isHeld(uses)) == (request.kind() == ParkedRequest.Kind.HELD_WAIT))) {
            return null;
        }
        abandon(session);
        return switch (request.kind()) {
            case WAIT, HELD_WAIT -> await(session, keys);
            case BARRIER -> arrive(session, keys.get(0), request.barrierSize());
            case POP -> pop(session, keys.get(0));
        };
    }

    /** A parked request has been let through. */
    @Nullable
    Reply answered(Session session, ParkedRequests.Answer answer) {
        if (answer.request().kind() != ParkedRequest.Kind.WAIT) {
            session.waiting().clear();
            return answer.reply();
        }
        session.waiting().pause(timers.nowMillis());
        LocatedKeys keys = answer.request().keys();
        List<KeyUse> uses = router.uses(session, keys.keys(), Action.WAIT);
        for (int i = 0; i < uses.size(); i++) {
            // An address that the wait had seen may since have been withdrawn with its writer.
            if (uses.size() > 1
                    && uses.get(i).shape().isFormation()
                    && !keys.space(i).isPresent(keys.key(i))) {
                return await(session, keys.keys());
            }
        }
        return satisfied(uses);
    }

    /** Applications poll flags that may never be set, so only the keys that form a group count as polled. */
    void polled(KeyUse use) {
        if ((use.shape().isFormation() || use.shape().kind() == Kind.WORKER_COUNT)
                && !use.session().waiting().isParked()) {
            use.session().waiting().poll(use.key(), use.shape(), timers.nowMillis());
            reviewRun(use);
        }
    }

    static Budget.Need needOf(KeyShape shape) {
        boolean essential = shape.isFormation()
                || shape.kind() == Kind.WORKER_COUNT
                || shape.lifetime() == KeyShape.Lifetime.LAUNCH;
        return essential ? Budget.Need.ESSENTIAL : Budget.Need.ORDINARY;
    }

    private Reply satisfied(List<KeyUse> uses) {
        KeyUse first = uses.get(0);
        // Rank 0 polls the worker count with a WAIT that succeeds and then a GET, so that WAIT does not end its wait.
        if (first.shape().kind() != Kind.WORKER_COUNT && first.shape().kind() != Kind.FAILURE_SIGNAL) {
            first.session().waiting().clear();
        }
        for (int i = 0; i < uses.size(); i++) {
            recorder.read(uses.get(i));
            router.awaited(uses.get(i));
        }
        return Reply.Status.READY;
    }

    private @Nullable Reply answerOrNote(KeyUse use, @Nullable Reply reply) {
        if (reply == null) {
            noteBlocked(use, 1);
        } else {
            use.session().waiting().clear();
        }
        return reply;
    }

    /** A watchdog waits for its signal all the time, and is not stuck. */
    private void noteBlocked(KeyUse use, int keyCount) {
        if (use.shape().kind() != Kind.FAILURE_SIGNAL) {
            use.session().waiting().park(use.key(), use.shape(), keyCount, timers.nowMillis());
            reviewRun(use);
        }
    }

    private void reviewRun(KeyUse use) {
        Member member =
                use.shape().isFormation() ? use.session().member(use.shape().prefix()) : null;
        if (member != null) {
            runs.review(runs.of(member));
        }
    }
}
