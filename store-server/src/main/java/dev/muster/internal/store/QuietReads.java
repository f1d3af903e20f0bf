package dev.muster.internal.store;

import dev.muster.internal.declared.DeclaredKeys;
import dev.muster.internal.keyspace.Keyspace;
import dev.muster.internal.keyspace.ParkedRequests;
import dev.muster.internal.runs.KeyUse;
import dev.muster.internal.runs.Session;
import dev.muster.internal.runs.WaitTracker;
import dev.muster.internal.torch.KeyClassifier;
import dev.muster.internal.torch.KeyShape;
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
    private final KeyClassifier classifier;
    private final DeclaredKeys keys;
    private final ParkedRequests parked;

    QuietReads(KeyClassifier classifier, DeclaredKeys keys, ParkedRequests parked) {
        this.classifier = classifier;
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
        List<KeyUse> uses = usesOf(session, request);
        List<Keyspace> spaces = new ArrayList<>(uses.size());
        for (KeyUse use : uses) {
            Keyspace space = keys.peek(use);
            if (space == null) {
                return null;
            }
            spaces.add(space);
        }
        Reply reply = uses.isEmpty() ? null : read(request, uses, spaces);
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
    private List<KeyUse> usesOf(Session session, Request request) {
        List<String> named = switch (request.operation()) {
            case GET -> List.of(((Request.Get) request).key());
            case MULTI_GET -> ((Request.MultiGet) request).keys();
            case WAIT -> ((Request.Wait) request).keys();
            case CHECK -> ((Request.Check) request).keys();
            case QUEUE_LEN -> List.of(((Request.QueueLen) request).key());
            case ADD -> ((Request.Add) request).amount() == 0 ? List.of(((Request.Add) request).key()) : List.of();
            default -> List.of();
        };
        KeyUse.Action action = switch (request.operation()) {
            case GET, MULTI_GET -> KeyUse.Action.FETCH;
            case WAIT -> KeyUse.Action.WAIT;
            default -> KeyUse.Action.POLL;
        };
        return named.stream()
                .map(key -> new KeyUse(session, key, classifier.shapeOf(key, session), action))
                .toList();
    }

    private @Nullable Reply read(Request request, List<KeyUse> uses, List<Keyspace> spaces) {
        String first = uses.get(0).key();
        IntStream each = IntStream.range(0, uses.size());
        return switch (request.operation()) {
            case GET -> new Reply.Value(spaces.get(0).get(first));
            case MULTI_GET ->
                new Reply.Values(
                        each.mapToObj(i -> spaces.get(i).get(uses.get(i).key())).toList());
            // A wait for a queue claims an item.
            case WAIT -> each.allMatch(i -> spaces.get(i).hasValue(uses.get(i).key())) ? Reply.Status.READY : null;
            case CHECK ->
                each.allMatch(i -> spaces.get(i).isPresent(uses.get(i).key()))
                        ? Reply.Status.READY
                        : Reply.Status.NOT_READY;
            case QUEUE_LEN -> new Reply.Count(spaces.get(0).queueLength(first));
            default -> {
                Long count = spaces.get(0).plainCount(first);
                yield count == null || parked.anyBarrierOpensAt(spaces.get(0), first, count)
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
