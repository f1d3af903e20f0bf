package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.reap.ProcFs.LocalProcess;
import dev.muster.internal.cli.reap.ProcFs.Socket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Decides which of this host's processes are stale workers. The proof is a socket with both ends as the server reports
 * them. The pid that a client sent plays no part: it may be absent, reused, or of another namespace.
 */
final class ReapPlan {
    /** A connection as the server sees it. */
    record Reported(
            String store,
            int storePort,
            @Nullable Long run,
            InetSocketAddress client,
            @Nullable Integer rank,
            boolean sentPid,
            boolean worker,
            boolean stale) {}

    /** A process that holds a stale connection. If {@code sparedBecause} is not null, it must be left alone. */
    record Target(
            LocalProcess process,
            Socket socket,
            Reported connection,
            @Nullable String sparedBecause) {}

    private record Ends(InetSocketAddress client, int storePort) {}

    private final Map<Ends, Reported> reported = new HashMap<>();
    private final Set<Integer> storePorts;
    private final Predicate<InetAddress> isServer;

    ReapPlan(List<Reported> connections, Set<Integer> storePorts, Predicate<InetAddress> isServer) {
        connections.forEach(one -> reported.put(new Ends(one.client, one.storePort), one));
        this.storePorts = storePorts;
        this.isServer = isServer;
    }

    List<Target> targets(List<LocalProcess> processes) {
        Map<Long, Long> parents = new HashMap<>();
        Map<Reported, Set<Long>> inodes = new HashMap<>();
        Set<Long> liveWorkers = new HashSet<>();
        for (LocalProcess process : processes) {
            parents.put(process.life().pid(), process.life().parent());
            for (Socket socket : process.sockets()) {
                Reported connection = find(process, socket);
                if (connection != null) {
                    inodes.computeIfAbsent(connection, key -> new HashSet<>()).add(socket.inode());
                    if (connection.worker && !connection.stale) {
                        liveWorkers.add(process.life().pid());
                    }
                }
            }
        }
        Set<Long> aboveLiveWorkers = liveWorkers.stream()
                .flatMap(pid -> ancestors(pid, parents).stream())
                .collect(Collectors.toSet());
        List<Target> targets = new ArrayList<>();
        for (LocalProcess process : processes) {
            for (Socket socket : process.sockets()) {
                Reported connection = find(process, socket);
                if (connection == null || !connection.stale) {
                    continue;
                }
                long pid = process.life().pid();
                String spared = ownReasonToSpare(process);
                if (spared == null && inodes.getOrDefault(connection, Set.of()).size() > 1) {
                    spared = "two network namespaces have a connection with these addresses";
                } else if (spared == null && aboveLiveWorkers.contains(pid)) {
                    spared = "it started a live worker";
                } else if (spared == null && ancestors(pid, parents).stream().anyMatch(liveWorkers::contains)) {
                    // A data loader keeps the sockets that its parent had at the fork, even after a re-init.
                    spared = "it is the child of a live worker";
                }
                targets.add(new Target(process, socket, connection, spared));
                break;
            }
        }
        return targets;
    }

    /** Looks only at the process's own sockets, so it can be asked again just before a signal. */
    @Nullable
    String ownReasonToSpare(LocalProcess process) {
        int unknown = 0;
        int mayHaveTwin = 0;
        for (Socket socket : process.sockets()) {
            Reported connection = find(process, socket);
            if (connection == null) {
                unknown += storePorts.contains(socket.remote().getPort()) ? 1 : 0;
            } else if (!connection.stale) {
                return "it also holds a connection that is not stale";
            } else if (!connection.sentPid) {
                mayHaveTwin++;
            }
        }
        // PyTorch 1.9 to 2.0 open a second connection that never speaks, so the server does not list it.
        return unknown > mayHaveTwin ? "it holds a newer connection to a store" : null;
    }

    private @Nullable Reported find(LocalProcess process, Socket socket) {
        InetAddress remote = socket.remote().getAddress();
        // Another namespace's loopback is not the one on which this program found the server.
        if ((remote.isLoopbackAddress() && !process.ownNetwork())
                || !storePorts.contains(socket.remote().getPort())) {
            return null;
        }
        return isServer.test(remote)
                ? reported.get(new Ends(socket.local(), socket.remote().getPort()))
                : null;
    }

    private static Set<Long> ancestors(long pid, Map<Long, Long> parents) {
        Set<Long> ancestors = new HashSet<>();
        Long parent = parents.get(pid);
        // Pids that are reused during the scan could form a loop.
        while (parent != null && ancestors.add(parent)) {
            parent = parents.get(parent);
        }
        return ancestors;
    }
}
