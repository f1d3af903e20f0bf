package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.reap.ProcFs.LocalProcess;
import dev.muster.internal.cli.reap.ProcFs.Socket;
import dev.muster.internal.cli.reap.Reported.Ends;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Proves which of the server's connections a process holds. The proof is a socket with both ends as the server reports
 * them. The pid that a client sent plays no part: it may be absent, reused, or of another namespace.
 */
final class Ownership {
    record Held(Socket socket, Reported connection) {}

    private final Map<Ends, List<Reported>> reported;
    private final Set<Integer> storePorts;
    private final Predicate<InetAddress> isServer;

    Ownership(List<Reported> connections, Set<Integer> storePorts, Predicate<InetAddress> isServer) {
        this.reported = connections.stream().collect(Collectors.groupingBy(Reported::ends));
        this.storePorts = storePorts;
        this.isServer = isServer;
    }

    List<Held> of(LocalProcess process) {
        List<Held> held = new ArrayList<>();
        for (Socket socket : process.sockets()) {
            find(process, socket).forEach(connection -> held.add(new Held(socket, connection)));
        }
        return held;
    }

    /** Whether it has connected to a store's port since the server's report. */
    boolean hasNewerConnection(LocalProcess process) {
        int unknown = 0;
        int mayHaveTwin = 0;
        for (Socket socket : process.sockets()) {
            List<Reported> found = find(process, socket);
            if (found.isEmpty()) {
                unknown += storePorts.contains(socket.remote().getPort()) ? 1 : 0;
            } else if (!found.get(0).sentPid()) {
                mayHaveTwin++;
            }
        }
        // PyTorch 1.9 to 2.0 open a second connection that never speaks, so the server does not list it.
        return unknown > mayHaveTwin;
    }

    private List<Reported> find(LocalProcess process, Socket socket) {
        InetAddress remote = socket.remote().getAddress();
        int port = socket.remote().getPort();
        // Another namespace's loopback is not the one on which this program found the server.
        if ((remote.isLoopbackAddress() && !process.ownNetwork())
                || !storePorts.contains(port)
                || !isServer.test(remote)) {
            return List.of();
        }
        return reported.getOrDefault(new Ends(socket.local(), port), List.of());
    }
}
