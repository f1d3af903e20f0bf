package dev.muster.internal.cli;

import static dev.muster.internal.cli.StoreOptions.require;

import dev.muster.internal.host.cluster.ClusterSettings;
import dev.muster.internal.net.tls.TlsIdentity;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.HostNames;
import dev.muster.internal.net.transport.PeerAddress;
import dev.muster.internal.net.transport.PortException;
import dev.muster.internal.net.transport.Transport;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.ServerSocket;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/** The flags of a server that keeps its jobs on disk. */
final class ClusterOptions {
    /** A container's name may take a moment to resolve. */
    private static final long FIND_SELF_MILLIS = 10_000;

    private static final long PAUSE_MILLIS = 500;

    @Option(
            names = "--data-dir",
            paramLabel = "DIR",
            description =
                    "Keep jobs under muster run in this folder, so that they go on if the server restarts. Default: nothing on disk.")
    @Nullable
    Path dataDir;

    @Option(
            names = "--peers",
            paramLabel = "HOST:PEER_PORT",
            split = ",",
            converter = Peer.class,
            description = "The three or five members of a cluster, this one included. Default: none.")
    List<PeerAddress> peers = new ArrayList<>();

    @Option(
            names = "--peer-port",
            paramLabel = "PORT",
            converter = Flags.Port.class,
            description = "The port for the other members. Default: 29590.")
    int peerPort = PeerAddress.USUAL_PORT;

    /** Null without a data folder. Throws {@link IllegalArgumentException} for flags that do not go together. */
    @Nullable
    ClusterSettings toSettings(@Nullable InetAddress bind, @Nullable TlsIdentity tls, Duration stallAfter)
            throws InterruptedException, PortException {
        if (dataDir == null) {
            require(peers.isEmpty(), "--peers needs --data-dir");
            return null;
        }

        if (peers.isEmpty()) {
            return new ClusterSettings(dataDir, bind, null, List.of(), null, stallAfter);
        }
        require(Set.copyOf(peers).size() == peers.size(), "--peers names a member twice");
        require(
                List.of(1, 3, 5).contains(peers.size()),
                "--peers must name three or five members, this one included, and names " + peers.size());
        require(
                tls == null || !tls.authorities().isEmpty(),
                "with --tls-cert, --peers needs --tls-ca, by which members know each other");
        HostNames.forgetSoon();
        PeerAddress self = findSelf(bind);
        // Ratis would end the process with a stack trace.
        try (ServerSocket probe = new ServerSocket()) {
            probe.bind(new InetSocketAddress(bind, peerPort));
        } catch (IOException e) {
            throw Transport.cannotOpen(e, bind, peerPort, "--peer-port");
        }
        return new ClusterSettings(dataDir, bind, self, List.copyOf(peers), tls, stallAfter);
    }

    private PeerAddress findSelf(@Nullable InetAddress bind) throws InterruptedException {
        List<PeerAddress> onPort =
                peers.stream().filter(peer -> peer.port() == peerPort).toList();
        require(!onPort.isEmpty(), "no member in --peers has this one's --peer-port, " + peerPort);
        String own = hostName();
        List<PeerAddress> found = onPort.stream()
                .filter(peer -> peer.host().equals(own) || peer.host().startsWith(own + "."))
                .toList();
        for (long deadline = Clock.nowMillis() + FIND_SELF_MILLIS; found.isEmpty(); ) {
            found = onPort.stream()
                    .filter(peer -> addressesOf(peer).stream().anyMatch(address -> isOwn(address, bind)))
                    .toList();
            if (found.isEmpty()) {
                boolean mayResolve = Clock.nowMillis() < deadline
                        && onPort.stream().anyMatch(peer -> addressesOf(peer).isEmpty());
                require(
                        mayResolve,
                        "--peers must include this member, but none on port " + peerPort
                                + " has this host's name or address");
                Thread.sleep(PAUSE_MILLIS);
            }
        }
        require(
                found.size() == 1,
                "several members in --peers could be this one: " + found + ". Give each its own port, or use --bind");
        return found.get(0);
    }

    private static String hostName() {
        try {
            return Files.readString(Path.of("/proc/sys/kernel/hostname"))
                    .strip()
                    .toLowerCase(Locale.ROOT);
        } catch (IOException notLinux) {
            return "";
        }
    }

    private static List<InetAddress> addressesOf(PeerAddress peer) {
        try {
            return List.of(InetAddress.getAllByName(peer.host()));
        } catch (UnknownHostException e) {
            return List.of();
        }
    }

    private static boolean isOwn(InetAddress address, @Nullable InetAddress bind) {
        try {
            return (bind != null && !bind.isAnyLocalAddress())
                    ? address.equals(bind)
                    : (address.isLoopbackAddress() || NetworkInterface.getByInetAddress(address) != null);
        } catch (SocketException e) {
            return false;
        }
    }

    static final class Peer implements ITypeConverter<PeerAddress> {
        @Override
        public PeerAddress convert(String text) {
            try {
                return PeerAddress.parse(text);
            } catch (IllegalArgumentException e) {
                throw new TypeConversionException(e.getMessage());
            }
        }
    }
}
