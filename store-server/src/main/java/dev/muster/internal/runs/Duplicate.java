package dev.muster.internal.runs;

import dev.muster.internal.state.StateReader;
import dev.muster.internal.state.StateWriter;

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
