package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import org.jspecify.annotations.Nullable;

/**
 * A connection's far end. The pid and the rank in the default group are null unless they were declared, or the traffic
 * revealed them.
 *
 * @param port zero for a worker behind an agent, and for a plain client of a port that an agent holds
 * @param host its host's name, known only behind an agent
 */
public record Worker(
        String address,
        int port,
        @Nullable Integer pid,
        @Nullable Integer rank,
        @Nullable String host) {
    public Worker(String address, int port, @Nullable Integer pid, @Nullable Integer rank) {
        this(address, port, pid, rank, null);
    }

    /** For example {@code rank 3 (10.0.0.7:51234, pid 4242)}. */
    public String describe() {
        String place = host != null || port == 0
                ? where()
                : (address.indexOf(':') < 0 ? address : "[" + address + "]") + ":" + port;
        return (rank == null ? "a worker" : "rank " + rank) + " (" + place + (pid == null ? "" : ", pid " + pid) + ")";
    }

    /** Its host, such as {@code node-b at 10.0.0.7}. Containers may share a name, so the address stays unless it is loopback. */
    public String where() {
        if (host == null) {
            return address;
        }
        return cameByLoopback() ? host : host + " at " + address;
    }

    /** Its host's name alone, or its address if that is not known. Hosts are counted by this. */
    public String hostOrAddress() {
        return host == null ? address : host;
    }

    /** Whether it is on the server's host, and its address says no more than that. */
    public boolean cameByLoopback() {
        return address.startsWith("127.") || address.equals("::1");
    }

    public ProcessId process() {
        return new ProcessId(address, pid);
    }

    public Worker withRank(@Nullable Integer known) {
        return new Worker(address, port, pid, known, host);
    }

    public void writeTo(StateWriter out) {
        out.text(address)
                .number(port)
                .optional(pid, out::integer)
                .optional(rank, out::integer)
                .optional(host, out::unicode);
    }

    public static Worker read(StateReader in) {
        return new Worker(
                in.text(), in.integer(), in.optional(in::integer), in.optional(in::integer), in.optional(in::unicode));
    }
}
