package dev.muster.internal.keyspace;

import dev.muster.internal.state.StateReader;
import dev.muster.internal.state.StateWriter;

/** A key in a keyspace. The order means nothing, but is cheap and the same on every JVM. */
record KeyRef(long space, String key) implements Comparable<KeyRef> {
    KeyRef(Keyspace space, String key) {
        this(space.id(), key);
    }

    @Override
    public int compareTo(KeyRef other) {
        if (space != other.space) {
            return Long.compare(space, other.space);
        }
        int byHash = Integer.compare(key.hashCode(), other.key.hashCode());
        return byHash != 0 ? byHash : key.compareTo(other.key);
    }

    void writeTo(StateWriter out) {
        out.number(space).text(key);
    }

    static KeyRef read(StateReader in) {
        return new KeyRef(in.number(), in.text());
    }
}
