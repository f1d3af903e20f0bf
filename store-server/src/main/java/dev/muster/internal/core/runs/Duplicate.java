package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;

/** A rank that two live processes have claimed. */
public record Duplicate(int rank, Worker first, Worker second, long atMillis) {
    void writeTo(StateWriter out) {
        first.writeTo(out.number(rank));
        second.writeTo(out);
        out.number(atMillis);
    }

    static Duplicate read(StateReader in) {
        return new Duplicate(in.integer(), Worker.read(in), Worker.read(in), in.number());
    }
}
