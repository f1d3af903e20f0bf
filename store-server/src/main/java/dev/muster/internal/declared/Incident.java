package dev.muster.internal.declared;

import dev.muster.internal.runs.Worker;
import dev.muster.internal.state.StateReader;
import dev.muster.internal.state.StateWriter;
import java.util.List;
import java.util.Locale;

/** A rank left its run without a goodbye. The error is the process's own text, and may hold anything. */
public record Incident(Exit how, Worker worker, long atMillis, String error) {
    /** The error of a rank that ended without a word. */
    public static final String SILENT_END = "it was killed, or crashed outside Python";

    public static final String SILENT_END_IN_A_WAIT = SILENT_END + ", while it waited for its peers";

    /** As gloo and NCCL word it. */
    private static final List<String> LOST_PEER = List.of(
            "reset by peer",
            "closed by peer",
            "closed by remote peer",
            "broken pipe",
            "remote process exited",
            "ncclremoteerror",
            "socket closed");

    private static final List<String> GAVE_UP_ON_PEER = List.of(
            "ms for recv operation",
            "ms for send operation",
            "timeout caused pair closure",
            "failed to pass monitoredbarrier",
            "collective operation timeout");

    /** Whether a rank gets this error because a peer has gone. */
    public static boolean isFollowOn(String error) {
        return LOST_PEER.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains);
    }

    /** Whether the rank only waited in vain for a peer, in a collective. */
    public boolean isCollectiveTimeout() {
        return GAVE_UP_ON_PEER.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains);
    }

    /** NCCL has no error to raise in a rank that waits too long, so its watchdog aborts the process. */
    public boolean mayBeWatchdogsAbort() {
        return error.equals(SILENT_END_IN_A_WAIT);
    }

    void writeTo(StateWriter out) {
        worker.writeTo(out.text(how.name()));
        out.number(atMillis).unicode(error);
    }

    static Incident read(StateReader in) {
        return new Incident(Exit.valueOf(in.text()), Worker.read(in), in.number(), in.unicode());
    }
}
