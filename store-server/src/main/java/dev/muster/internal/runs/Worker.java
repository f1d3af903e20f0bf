package dev.muster.internal.runs;

import dev.muster.internal.state.StateReader;
import dev.muster.internal.state.StateWriter;
import org.jspecify.annotations.Nullable;

/** A connection's far end. The pid and the rank in the default group are null unless the traffic revealed them. */
public record Worker(
        String address,
        int port,
        @Nullable Integer pid,
        @Nullable Integer rank) {
    /** For example {@code rank 3 (10.0.0.7:51234, pid 4242)}. */
    public String describe() {
        String place = (address.indexOf(':') < 0 ? address : "[" + address + "]") + ":" + port;
        return (rank == null ? "a worker" : "rank " + rank) + " (" + place + (pid == null ? "" : ", pid " + pid) + ")";
    }

    public ProcessId process() {
        return new ProcessId(address, pid);
    }

    public Worker withRank(@Nullable Integer known) {
        return new Worker(address, port, pid, known);
    }

    public void writeTo(StateWriter out) {
        out.text(address).number(port).optional(pid, out::integer).optional(rank, out::integer);
    }

    public static Worker read(StateReader in) {
        return new Worker(in.text(), in.integer(), in.optional(in::integer), in.optional(in::integer));
    }
}
