package dev.muster.internal.host.cluster;

import dev.muster.internal.net.transport.PeerAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftGroupId;

/**
 * Whose a data folder is. Its components are the fields of {@code member.json}.
 *
 * @param id this member's for life. One that has lost its folder has forgotten its votes, and must take another.
 * @param address empty for a server that is alone
 * @param founders the first members, or none if this one joined later
 * @param cluster the cluster's random name, or empty until this member has learnt it
 * @param applied the log had at least reached this entry
 */
record Manifest(
        int format, String group, String id, String address, List<String> founders, String cluster, long applied) {
    static final int FORMAT = 1;

    /** Ratis wants an address, though nobody calls it. */
    static final String NOWHERE = "127.0.0.1:0";

    Manifest {
        // A damaged file may lack anything.
        UUID.fromString(group);
        Objects.requireNonNull(id);
        Objects.requireNonNull(address);
        Objects.requireNonNull(cluster);
        founders = List.copyOf(founders);
    }

    static Manifest alone() {
        return new Manifest(FORMAT, UUID.randomUUID().toString(), idOf(NOWHERE), "", List.of(NOWHERE), "", -1);
    }

    /** The founders do not talk before they start, so all that they must agree on follows from their addresses. */
    static Manifest founder(PeerAddress self, List<PeerAddress> peers) {
        List<String> founders =
                peers.stream().map(PeerAddress::toString).sorted().toList();
        return new Manifest(
                FORMAT, uuidOf(String.join(",", founders)), idOf(self.toString()), self.toString(), founders, "", -1);
    }

    static Manifest newcomer(PeerAddress self, String group, String cluster) {
        return new Manifest(
                FORMAT, group, UUID.randomUUID().toString().substring(0, 8), self.toString(), List.of(), cluster, -1);
    }

    static String idOf(String founder) {
        return uuidOf(founder).substring(0, 8);
    }

    Manifest reached(String clusterName, long index) {
        return new Manifest(format, group, id, address, founders, clusterName, index);
    }

    RaftGroup firstGroup() {
        return RaftGroup.valueOf(
                groupId(),
                founders.stream()
                        .map(founder -> PeerCalls.peer(idOf(founder), founder))
                        .toList());
    }

    RaftGroupId groupId() {
        return RaftGroupId.valueOf(UUID.fromString(group));
    }

    private static String uuidOf(String text) {
        return UUID.nameUUIDFromBytes(text.getBytes(StandardCharsets.UTF_8)).toString();
    }
}
