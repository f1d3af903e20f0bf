package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.keyspace.ParkedRequest.Kind;
import dev.muster.internal.core.keyspace.ParkedRequest.Place;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.time.Timers;
import dev.muster.protocol.Reply;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The requests that wait for a key to change. Each stands in one line at a time, so leaving does not depend on how many
 * keys it named. A request that cannot be answered at once is answered later, through {@link #nextAnswer}.
 */
public final class ParkedRequests {
    private static final int REQUEST_BYTES = 160;

    public record Answer(ParkedRequest request, Reply reply) {}

    private final Keyspaces spaces;
    private final RepeatedReads reads;
    private final KeyLists lists;
    private final Removals removals;
    private final Claims claims;
    private final Map<Long, ParkedRequest> byConnection = new LinkedHashMap<>();
    private final Map<KeyRef, NavigableMap<Place, ParkedRequest>> lines = new HashMap<>();
    private final ArrayDeque<Answer> answers = new ArrayDeque<>();
    private int waitsForSeveral;
    /** Puts arrivals and removals in one order. */
    private long step;

    public ParkedRequests(Keyspaces spaces, RepeatedReads reads, Budget budget, Timers timers) {
        this.spaces = spaces;
        this.reads = reads;
        this.lists = new KeyLists(budget);
        this.removals = new Removals(budget);
        this.claims = new Claims(timers);
    }

    public @Nullable ParkedRequest of(long connection) {
        return byConnection.isEmpty() ? null : byConnection.get(connection);
    }

    public boolean hasClaim(long connection) {
        return claims.has(connection);
    }

    public boolean anyBarrierOpensAt(Keyspace space, String key, long count) {
        return !barriersUpTo(space, key, count).isEmpty();
    }

    /** Oldest first. */
    public List<ParkedRequest> all() {
        return List.copyOf(byConnection.values());
    }

    public @Nullable Answer nextAnswer() {
        return answers.poll();
    }

    public String firstMissingKey(ParkedRequest request) {
        LocatedKeys keys = request.keys();
        int missing = request.waitsForSeveral() ? request.firstMissing(reads.countIfCached(keys), removals) : 0;
        // A barrier's key is there before the barrier opens, and wakes nobody until then.
        return keys.key(Math.min(missing, keys.size() - 1));
    }

    /** Returns whether the wait is over at once. */
    public boolean await(long connection, LocatedKeys keys, Budget.Need need) {
        if (keys.size() == 1 ? takeTurn(connection, keys.space(0), keys.key(0)) : reads.allPresent(keys)) {
            return true;
        }
        ParkedRequest request = park(connection, Kind.WAIT, keys, 0, need);
        int last = keys.size() - 1;
        if (last == 0) {
            stand(request, 0, ++step);
        } else if (request.hasSeen(last, removals)) {
            moveOn(request);
        } else {
            // Wait at the last key, because keys tend to be written in order. If every request waited at its first
            // missing key, each write would move all of them to the next key.
            stand(request, last, - ++step);
        }
        return false;
    }

    public void hold(long connection, LocatedKeys keys, Budget.Need need) {
        park(connection, Kind.HELD_WAIT, keys, 0, need);
    }

    /** Returns whether the barrier is passed at once. An arrival stays counted if it is cancelled, as on PyTorch's server. */
    public boolean arrive(long connection, Keyspace space, String key, long size, Budget.Need need) {
        ParkedRequest request = park(connection, Kind.BARRIER, LocatedKeys.of(key, space), size, need);
        long count = space.add(key, 1, need);
        if (count < size) {
            // As on PyTorch's server, plain waits on the key go on until the barrier opens.
            releaseBarriers(space, key, count);
            stand(request, 0, ++step);
            return false;
        }
        cancel(connection);
        counted(space, key, Long.MAX_VALUE);
        return true;
    }

    /** Returns null while others have claimed every item. The answer then comes when they pop, or their claims lapse. */
    public @Nullable Reply pop(long connection, Keyspace space, String key) {
        KeyRef claimed = claims.remove(connection);
        if (claimed != null && !claimed.equals(new KeyRef(space, key))) {
            written(spaces.get(claimed.space()), claimed.key());
        }
        if (!canPop(space, key)) {
            stand(park(connection, Kind.POP, LocatedKeys.of(key, space), 0, Budget.Need.ORDINARY), 0, - ++step);
            return null;
        }
        Reply popped = popNow(space, key);
        written(space, key);
        return popped;
    }

    /** Gives up a claimed item, which any request but its pop does. */
    public void releaseClaim(long connection) {
        KeyRef queue = claims.remove(connection);
        if (queue != null) {
            written(spaces.get(queue.space()), queue.key());
        }
    }

    public void cancel(long connection) {
        ParkedRequest request = byConnection.isEmpty() ? null : byConnection.remove(connection);
        if (request != null) {
            leaveLine(request);
            lists.release(request.keys().keys(), costOf(request.keys()));
            if (request.waitsForSeveral() && --waitsForSeveral == 0) {
                removals.forget();
            }
        }
    }

    /** Lets through whoever can go on, now that the key has changed. */
    public void written(Keyspace space, String key) {
        NavigableMap<Place, ParkedRequest> line = lineAt(space, key);
        for (var next = line == null ? null : line.firstEntry(); line != null && next != null; ) {
            Place at = next.getKey();
            // Single-key waits stand behind the other waits, oldest first. If one cannot go on, neither can the rest.
            if (at.barrierSize() > 0 || (!retry(next.getValue(), space, key) && at.order() > 0)) {
                return;
            }
            next = line.higherEntry(at);
        }
    }

    /** As {@link #written}, for a counter that barriers may be waiting on. */
    public void counted(Keyspace space, String key, long count) {
        releaseBarriers(space, key, count);
        written(space, key);
    }

    public void removed(Keyspace space, String key) {
        if (waitsForSeveral > 0) {
            removals.add(new KeyRef(space, key), ++step);
        }
        if (removals.isFull()) {
            byConnection.values().stream()
                    .filter(ParkedRequest::waitsForSeveral)
                    .forEach(request -> request.noteKeysSeen(removals));
            removals.forget();
        }
    }

    private void releaseBarriers(Keyspace space, String key, long count) {
        barriersUpTo(space, key, count).forEach(request -> answer(request, Reply.Status.READY));
    }

    private List<ParkedRequest> barriersUpTo(Keyspace space, String key, long count) {
        NavigableMap<Place, ParkedRequest> line = count > 0 ? lineAt(space, key) : null;
        if (line == null) {
            return List.of();
        }
        KeyRef ref = line.firstKey().ref();
        return List.copyOf(line.subMap(new Place(ref, 1, 0), new Place(ref, count, Long.MAX_VALUE))
                .values());
    }

    /** Returns whether the request has left this line. */
    private boolean retry(ParkedRequest request, Keyspace space, String key) {
        if (request.kind() == Kind.POP) {
            if (!canPop(space, key)) {
                return false;
            }
            answer(request, popNow(space, key));
        } else if (request.waitsForSeveral()) {
            if (!space.isPresent(key)) {
                return false;
            }
            leaveLine(request);
            moveOn(request);
        } else if (takeTurn(request.connection(), space, key)) {
            answer(request, Reply.Status.READY);
        } else {
            return false;
        }
        return true;
    }

    private void moveOn(ParkedRequest request) {
        LocatedKeys keys = request.keys();
        Place left = request.place();
        // A new request, or one leaving its last key, may replace the cached key list. The requests next in line are
        // likely to have the same list, so they reuse the count.
        boolean first = left == null || left.ref().key().equals(keys.key(keys.size() - 1));
        int missing = request.firstMissing(first ? reads.countValues(keys) : reads.countIfCached(keys), removals);
        if (missing == keys.size()) {
            answer(request, Reply.Status.READY);
        } else {
            request.sawAllBefore(missing);
            stand(request, missing, - ++step);
        }
    }

    private boolean takeTurn(long connection, Keyspace space, String key) {
        if (space.hasValue(key)) {
            return true;
        } else if (!claims.hasUnclaimedItem(space, key)) {
            return false;
        }
        claims.add(connection, new KeyRef(space, key));
        return true;
    }

    private boolean canPop(Keyspace space, String key) {
        return space.queueLength(key) == 0 || claims.hasUnclaimedItem(space, key);
    }

    private Reply popNow(Keyspace space, String key) {
        Reply.Popped popped = space.pop(key);
        if (popped.lengthBefore() == 1) {
            removed(space, key);
        }
        return popped;
    }

    private ParkedRequest park(long connection, Kind kind, LocatedKeys keys, long barrierSize, Budget.Need need) {
        LocatedKeys shared = new LocatedKeys(lists.retain(keys.keys(), costOf(keys), need), keys.spaces());
        return add(new ParkedRequest(connection, kind, shared, barrierSize, ++step));
    }

    private ParkedRequest add(ParkedRequest request) {
        if (byConnection.put(request.connection(), request) != null) {
            throw new IllegalStateException("connection " + request.connection() + " has two parked requests");
        }
        waitsForSeveral += request.waitsForSeveral() ? 1 : 0;
        return request;
    }

    /** A negative order puts it ahead of all who came before. */
    private void stand(ParkedRequest request, int index, long order) {
        enter(request.standAt(index, order), request);
    }

    private void enter(Place place, ParkedRequest request) {
        lines.computeIfAbsent(place.ref(), unused -> new TreeMap<>()).put(place, request);
    }

    private @Nullable NavigableMap<Place, ParkedRequest> lineAt(Keyspace space, String key) {
        return lines.isEmpty() ? null : lines.get(new KeyRef(space, key));
    }

    private void leaveLine(ParkedRequest request) {
        Place place = request.place();
        NavigableMap<Place, ParkedRequest> line = place == null ? null : lines.get(place.ref());
        if (place != null && line != null && line.remove(place) != null && line.isEmpty()) {
            lines.remove(place.ref());
        }
    }

    private void answer(ParkedRequest request, Reply reply) {
        cancel(request.connection());
        answers.add(new Answer(request, reply));
    }

    private static long costOf(LocatedKeys keys) {
        return REQUEST_BYTES + (long) Long.BYTES * keys.spaces().size();
    }

    public void writeTo(StateWriter out) {
        Map<List<String>, Integer> numbers = new LinkedHashMap<>();
        byConnection
                .values()
                .forEach(request -> numbers.putIfAbsent(request.keys().keys(), numbers.size()));
        out.number(step).each(numbers.keySet(), keys -> out.each(keys, out::text));
        out.each(
                byConnection.values(),
                request -> request.writeTo(
                        out.number(numbers.getOrDefault(request.keys().keys(), -1))));
        removals.writeTo(out);
        claims.writeTo(out);
    }

    public void readFrom(StateReader in) {
        step = in.number();
        List<List<String>> keyLists = in.list(() -> in.list(in::text));
        in.each(() -> {
            ParkedRequest request = add(new ParkedRequest(in, keyLists.get(in.integer()), spaces));
            lists.retain(request.keys().keys(), costOf(request.keys()), null);
            Place place = request.place();
            if (place != null) {
                enter(place, request);
            }
        });
        removals.readFrom(in);
        claims.readFrom(in);
    }
}
