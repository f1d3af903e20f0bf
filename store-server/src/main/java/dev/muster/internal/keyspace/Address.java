package dev.muster.internal.keyspace;

import dev.muster.internal.state.StateReader;
import dev.muster.internal.state.StateWriter;

/** A key in a keyspace. The order means nothing, but is cheap and the same on every JVM. */
record Address(long space, String key) implements Comparable<Address> {
    Address(Keyspace space, String key) {
        this(space.id(), key);
    }

    @Override
    public int compareTo(Address other) {
        if (space != other.space) {
            return Long.compare(space, other.space);
        }
        int byHash = Integer.compare(key.hashCode(), other.key.hashCode());
        return byHash != 0 ? byHash : key.compareTo(other.key);
    }

    void writeTo(StateWriter out) {
        out.number(space).text(key);
    }

    static Address read(StateReader in) {
        return new Address(in.number(), in.text());
    }
}
