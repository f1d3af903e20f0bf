package dev.muster.internal.explain.diagnosis;

import java.util.List;
import java.util.Locale;

/** What the text of a rank's error says of its cause. These are opinions, so any release may change them. */
public final class ErrorTexts {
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

    private ErrorTexts() {}

    /** Whether a rank gets this error because a peer has gone. */
    public static boolean isFollowOn(String error) {
        return LOST_PEER.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains);
    }

    /** Whether the rank only waited in vain for a peer, in a collective. */
    public static boolean isCollectiveTimeout(String error) {
        return GAVE_UP_ON_PEER.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains);
    }

    /** NCCL has no error to raise in a rank that waits too long, so its watchdog aborts the process. */
    public static boolean mayBeWatchdogsAbort(String error) {
        return error.equals(SILENT_END_IN_A_WAIT);
    }
}
