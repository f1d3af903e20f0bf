package dev.muster.internal.declared;

import dev.muster.internal.runs.Worker;
import dev.muster.internal.state.StateReader;
import dev.muster.internal.state.StateWriter;
import java.util.regex.Pattern;

/** A rank left its run without a goodbye. The error is the process's own text, and may hold anything. */
public record Incident(Exit how, Worker worker, long atMillis, String error) {
    /** As gloo and NCCL word it. */
    private static final Pattern LOST_PEER = Pattern.compile(
            "(?i)connection (reset|closed) by (remote )?peer|broken pipe|remote process exited|ncclRemoteError|socket closed");

    /** Whether a rank gets this error because a peer has gone. */
    public static boolean isFollowOn(String error) {
        return LOST_PEER.matcher(error).find();
    }

    void writeTo(StateWriter out) {
        worker.writeTo(out.text(how.name()));
        out.number(atMillis).unicode(error);
    }

    static Incident read(StateReader in) {
        return new Incident(Exit.valueOf(in.text()), Worker.read(in), in.number(), in.unicode());
    }
}
