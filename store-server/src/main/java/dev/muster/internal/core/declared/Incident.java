package dev.muster.internal.core.declared;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;

/** A rank left its run without a goodbye. The error is the process's own text, and may hold anything. */
public record Incident(Exit how, Worker worker, long atMillis, String error) {
    void writeTo(StateWriter out) {
        worker.writeTo(out.text(how.name()));
        out.number(atMillis).unicode(error);
    }

    static Incident read(StateReader in) {
        return new Incident(Exit.valueOf(in.text()), Worker.read(in), in.number(), in.unicode());
    }
}
