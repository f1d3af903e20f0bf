package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import org.jspecify.annotations.Nullable;

/** A key in a keyspace. The order means nothing, but is the same on every JVM. */
record KeyRef(long space, String key) implements Comparable<KeyRef> {
    KeyRef(Keyspace space, String key) {
        this(space.id(), key);
    }

    @Override
    public int compareTo(KeyRef other) {
        if (space != other.space) {
            return Long.compare(space, other.space);
        }
        return key.compareTo(other.key);
    }

    // A record's generated equals and hashCode use method handles, which are slow until the JIT compiles them, and
    // every write calls both.
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof KeyRef that && space == that.space && key.equals(that.key);
    }

    @Override
    public int hashCode() {
        return key.hashCode() * 31 + Long.hashCode(space);
    }

    void writeTo(StateWriter out) {
        out.number(space).text(key);
    }

    static KeyRef read(StateReader in) {
        return new KeyRef(in.number(), in.text());
    }
}
