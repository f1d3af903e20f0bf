package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A wait, barrier or pop that has no answer yet. A connection has at most one. */
public final class ParkedRequest {
    public enum Kind {
        WAIT,
        BARRIER,
        POP,
        /** A wait that stands in no line, because a rule holds it back whether or not its keys are there. */
        HELD_WAIT
    }

    /**
     * A place in the line at one key. Barriers stand behind all others, smallest first.
     *
     * @param barrierSize zero unless it is a barrier
     */
    record Place(KeyRef ref, long barrierSize, long order) implements Comparable<Place> {
        @Override
        public int compareTo(Place other) {

            return barrierSize != other.barrierSize
                    ? Long.compare(barrierSize, other.barrierSize)
                    : Long.compare(order, other.order);
        }
    }

    private final long connection;
    private final Kind kind;
    private final LocatedKeys keys;
    private final long barrierSize;
    private final long parkedAtStep;
    private @Nullable Place place;
    /** Every key before this one has been seen. */
    private int next;
    /** Keys that were seen, and whose removal is no longer remembered. */
    private @Nullable BitSet seen;

    ParkedRequest(long connection, Kind kind, LocatedKeys keys, long barrierSize, long parkedAtStep) {
        this.connection = connection;
        this.kind = kind;
        this.keys = keys;
        this.barrierSize = barrierSize;
        this.parkedAtStep = parkedAtStep;
    }

    public long connection() {
        return connection;
    }

    public Kind kind() {
        return kind;
    }

    public LocatedKeys keys() {
        return keys;
    }

    public long barrierSize() {
        return barrierSize;
    }

    boolean waitsForSeveral() {
        return kind == Kind.WAIT && keys.size() > 1;
    }

    @Nullable
    Place place() {
        return place;
    }

    Place standAt(int index, long order) {
        place = new Place(
                new KeyRef(keys.space(index), keys.key(index)),
                kind == Kind.BARRIER ? Math.max(1, barrierSize) : 0,
                order);
        return place;
    }

    boolean hasSeen(int index, Removals removals) {
        Keyspace space = keys.space(index);
        return space.isPresent(keys.key(index))
                || (seen != null && seen.get(index))
                || removals.wasRemovedAfter(space, keys.key(index), parkedAtStep);
    }

    /** The index of the first key not yet seen, or the number of keys. The first {@code present} are known to be there. */
    int firstMissing(int present, Removals removals) {
        int index = Math.max(next, present);
        while (index < keys.size() && hasSeen(index, removals)) {
            index++;
        }
        return index;
    }

    void sawAllBefore(int index) {
        next = index;
    }

    /** Takes note of removed keys before they are forgotten. */
    void noteKeysSeen(Removals removals) {
        BitSet noted = new BitSet();
        for (int i = next; i < keys.size(); i++) {
            noted.set(i, hasSeen(i, removals));
        }
        seen = noted;
    }

    /** Its list of keys is written apart, as many requests share one. */
    void writeTo(StateWriter out) {
        out.number(connection).text(kind.name()).each(keys.spaces(), space -> out.number(space.id()));
        out.number(barrierSize).number(parkedAtStep).number(next).optional(seen, bits -> out.bytes(bits.toByteArray()));
        out.optional(place, at -> at.ref().writeTo(out.number(at.barrierSize()).number(at.order())));
    }

    ParkedRequest(StateReader in, List<String> keys, Keyspaces spaces) {
        this(
                in.number(),
                Kind.valueOf(in.text()),
                new LocatedKeys(keys, in.list(() -> spaces.get(in.number()))),
                in.number(),
                in.number());
        next = in.integer();
        seen = in.optional(() -> BitSet.valueOf(in.bytes()));
        place = in.optional(() -> {
            long size = in.number();
            long order = in.number();
            return new Place(KeyRef.read(in), size, order);
        });
    }
}
