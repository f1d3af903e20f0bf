package dev.muster.internal.host.cluster;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The cluster as one member sees it. The components are fields of the API, so they may be added to, but never renamed or removed.
 *
 * @param reason why it is not ready, or null if it is
 * @param lagEntries committed entries that this member has not applied
 * @param upgrading whether the log still waits for some member to run this release
 */
public record ClusterStatus(
        String role,
        @Nullable String id,
        boolean quorum,
        @Nullable String reason,
        long term,
        long appliedIndex,
        long snapshotIndex,
        long lagEntries,
        List<Peer> members,
        List<String> invited,
        boolean upgrading) {
    /** A server without a data folder. */
    public static final ClusterStatus STANDALONE =
            new ClusterStatus("standalone", null, true, null, 0, -1, -1, 0, List.of(), List.of(), false);

    /**
     * One member, as the leader sees it.
     *
     * @param address null for a server that is alone
     * @param admin null until the member has made it known
     * @param up null if there is no leader to say
     */
    public record Peer(
            String id,
            @Nullable String address,
            @Nullable String admin,
            String role,
            @Nullable Boolean up,
            @Nullable Long lagEntries) {}
}
