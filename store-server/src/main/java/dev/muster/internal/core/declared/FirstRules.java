package dev.muster.internal.core.declared;

import java.util.List;
import java.util.Locale;

/**
 * Gives the entries and snapshots of {@link Rules#FIRST}, which hold no verdicts, the ones that their release came to.
 * Never change it: members would diverge. New phrases belong in the diagnosis.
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

    /** Whether a member that knows no later rules could apply it. */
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
