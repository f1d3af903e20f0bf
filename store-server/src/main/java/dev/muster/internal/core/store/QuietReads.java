package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.DeclaredKeys;
import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.LocatedKeys;
import dev.muster.internal.core.keyspace.ParkedRequests;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.WaitTracker;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Answers the reads that would change nothing, so that a cluster need not log them. It changes nothing itself. A read is
 * not quiet if it parks, is a rank's first exchange, or tells {@link WaitTracker} something new.
 */
final class QuietReads {
    private final KeyRouter router;
    private final DeclaredKeys keys;
    private final ParkedRequests parked;

    QuietReads(KeyRouter router, DeclaredKeys keys, ParkedRequests parked) {
        this.router = router;
        this.keys = keys;
        this.parked = parked;
    }

    @Nullable
    Reply answer(Session session, Request request, long nowMillis) {
        if (!session.has(Session.Trait.SPOKE) || parked.of(session.id()) != null || parked.hasClaim(session.id())) {
            return null;
        } else if (request instanceof Request.NumKeys || request instanceof Request.ListKeys) {
            return survey(session, request);
        }
        List<String> named = keysReadBy(request);
        if (named.isEmpty()) {
            return null;
        }
        List<KeyUse> uses = router.uses(session, named, actionOf(request));
        List<Keyspace> spaces = new ArrayList<>(uses.size());
        for (KeyUse use : uses) {
            Keyspace space = keys.peek(use);
            if (space == null) {
                return null;
            }
            spaces.add(space);
        }
        Reply reply = read(request, new LocatedKeys(named, spaces));
        return reply != null && isNoNews(request, reply, uses, nowMillis) ? reply : null;
    }

    private @Nullable Reply survey(Session session, Request request) {
        boolean lists = request instanceof Request.ListKeys;
        if (!keys.areSettledFor(session) || (lists && !session.has(Session.Trait.LISTED_KEYS))) {
            return null;
        }
        return lists ? Requests.keysIn(keys.visibleTo(session)) : Requests.countIn(keys.visibleTo(session));
    }

    /** Empty for a request that writes. */
    private static List<String> keysReadBy(Request request) {
        return switch (request.operation()) {
            case GET -> List.of(((Request.Get) request).key());
            case MULTI_GET -> ((Request.MultiGet) request).keys();
            case WAIT -> ((Request.Wait) request).keys();
            case CHECK -> ((Request.Check) request).keys();
            case QUEUE_LEN -> List.of(((Request.QueueLen) request).key());
            case ADD -> ((Request.Add) request).amount() == 0 ? List.of(((Request.Add) request).key()) : List.of();
            default -> List.of();
        };
    }

    private static KeyUse.Action actionOf(Request request) {
        return switch (request.operation()) {
            case GET, MULTI_GET -> KeyUse.Action.FETCH;
            case WAIT -> KeyUse.Action.WAIT;
            default -> KeyUse.Action.POLL;
        };
    }

    private @Nullable Reply read(Request request, LocatedKeys wanted) {
        String first = wanted.key(0);
        IntStream each = IntStream.range(0, wanted.size());
        return switch (request.operation()) {
            case GET -> new Reply.Value(wanted.space(0).get(first));
            case MULTI_GET ->
                new Reply.Values(
                        each.mapToObj(i -> wanted.space(i).get(wanted.key(i))).toList());
            // A wait for a queue claims an item.
            case WAIT -> each.allMatch(i -> wanted.space(i).hasValue(wanted.key(i))) ? Reply.Status.READY : null;
            case CHECK ->
                each.allMatch(i -> wanted.space(i).isPresent(wanted.key(i)))
                        ? Reply.Status.READY
                        : Reply.Status.NOT_READY;
            case QUEUE_LEN -> new Reply.Count(wanted.space(0).queueLength(first));
            default -> {
                Long count = wanted.space(0).plainCount(first);
                yield count == null || parked.anyBarrierOpensAt(wanted.space(0), first, count)
                        ? null
                        : new Reply.Count(count);
            }
        };
    }

    private static boolean isNoNews(Request request, Reply reply, List<KeyUse> uses, long nowMillis) {
        KeyUse first = uses.get(0);
        KeyShape shape = first.shape();
        WaitTracker waiting = first.session().waiting();
        boolean countsWorkers = shape.kind() == KeyShape.Kind.WORKER_COUNT;
        boolean isPoll = switch (request.operation()) {
            case CHECK -> reply == Reply.Status.NOT_READY && (shape.isFormation() || countsWorkers);
            case GET -> countsWorkers;
            case ADD -> shape.kind() == KeyShape.Kind.BARRIER;
            default -> false;
        };
        if (isPoll) {
            return waiting.hasLatelySeen(first.key(), shape, nowMillis);
        }
        boolean endsTheWait = request instanceof Request.Wait
                ? !countsWorkers && shape.kind() != KeyShape.Kind.FAILURE_SIGNAL
                : request instanceof Request.Check && shape.isFormation();
        return waiting.key() == null
                || (!endsTheWait
                        && uses.stream()
                                .allMatch(use -> use.shape().kind() == KeyShape.Kind.FAILURE_SIGNAL
                                        || waiting.isAbout(use.key(), use.shape())));
    }
}
