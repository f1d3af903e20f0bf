package dev.muster.internal.runs;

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
}
