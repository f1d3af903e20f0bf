package dev.muster.internal.core.declared;

import java.util.List;
import java.util.Locale;

/**
 * Decides whether an error came from a lost peer, exactly as the release with {@link Rules#FIRST} did. That release's
 * log entries and snapshots do not record the decision. Never change this class, or the members of a cluster would
 * diverge. New phrases belong in the diagnosis.
 */
public final class FirstRules {
    private static final List<String> LOST_PEER = List.of(
            "reset by peer",
            "closed by peer",
            "closed by remote peer",
            "broken pipe",
            "remote process exited",
            "ncclremoteerror",
            "socket closed");

    private FirstRules() {}

    public static boolean isFollowOn(String error) {
        return LOST_PEER.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains);
    }

    /** Whether a cluster member that knows only {@link Rules#FIRST} could apply the statement. */
    public static boolean know(Statement statement) {
        if (statement instanceof Statement.Declare declare) {
            Declaration what = declare.what();
            return what.role() != Declaration.Role.PLAIN
                    && what.hosting() != Declaration.Hosting.HOLDS
                    && what.hosting() != Declaration.Hosting.FOLLOWS;
        }
        return !(statement instanceof Statement.Leave leave && leave.how() == Exit.WITHDRAWN);
    }
}
