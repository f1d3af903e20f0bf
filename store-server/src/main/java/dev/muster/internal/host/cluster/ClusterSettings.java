package dev.muster.internal.host.cluster;

import dev.muster.internal.net.tls.TlsIdentity;
import dev.muster.internal.net.transport.PeerAddress;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The flags of a server with a data folder.
 *
 * @param bind the peer port's address, or null for all
 * @param self how the others reach this member, or null if it is alone
 * @param peers the first members; empty if it is alone
 * @param tls null for plain traffic between members
 */
public record ClusterSettings(
        Path dataDir,
        @Nullable InetAddress bind,
        @Nullable PeerAddress self,
        List<PeerAddress> peers,
        @Nullable TlsIdentity tls,
        Duration stallAfter) {
    List<PeerAddress> others() {
        return peers.stream().filter(peer -> !peer.equals(self)).toList();
    }
}
