package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.reap.Ownership.Held;
import dev.muster.internal.cli.reap.ProcFs.LocalProcess;
import dev.muster.internal.cli.reap.ProcFs.Socket;
import dev.muster.internal.cli.reap.Reported.Ends;
import dev.muster.internal.cli.reap.Reported.Role;
import dev.muster.internal.cli.reap.Reported.Run;
import dev.muster.internal.cli.reap.Reported.Standing;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Decides which of this host's processes are to be ended, and which of those must be spared after all. */
final class ReapPlan {
    /** A loader may hold a connection of its own beside its rank's, and the rank's says more about it. */
    private static final Comparator<Held> MOST_TELLING_FIRST = Comparator.comparing(
                    (Held held) -> held.connection().rank() == null)
            .thenComparing(held -> held.connection().run() == null);

    enum Reason {
        /** The user named its run. */
        NAMED,
        /** The server says so. */
        STALE,
        /** Only data loaders whose rank is dead still hold the connection. */
        ORPHANED;

        String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** If {@code sparedBecause} is not null, the process must be left alone. */
    record Target(
            LocalProcess process,
            Socket socket,
            Reported connection,
            Reason reason,
            @Nullable String sparedBecause) {
        long pid() {
            return process.life().pid();
        }

        private Target spared(String because) {
            return new Target(process, socket, connection, reason, because);
        }
    }

    private final Ownership ownership;
    private final List<LocalProcess> processes;
    private final Selection selection;
    private final DataLoaders loaders;
    private final Map<Long, Long> parents = new HashMap<>();
    private final Map<Ends, Set<Long>> inodes = new HashMap<>();
    private final Set<Ends> orphaned = new HashSet<>();
    /** Connections to earlier runs that members of the named run kept open when they initialised again. */
    private final Set<Reported> leftBehind = new HashSet<>();

    ReapPlan(Ownership ownership, List<LocalProcess> processes, Selection selection) {
        this.ownership = ownership;
        this.processes = processes;
        this.selection = selection;
        this.loaders = new DataLoaders(processes);
        Set<Ends> inUse = new HashSet<>();
        for (LocalProcess process : processes) {
            parents.put(process.life().pid(), process.life().parent());
            List<Held> all = ownership.of(process);
            for (Held held : all) {
                Reported connection = held.connection();
                inodes.computeIfAbsent(connection.ends(), ends -> new HashSet<>())
                        .add(held.socket().inode());
                (loaders.isOrphan(process) ? orphaned : inUse).add(connection.ends());
                if (selection.names(connection)) {
                    all.stream()
                            .map(Held::connection)
                            .filter(other -> precedes(other, connection))
                            .forEach(leftBehind::add);
                }
            }
        }
        orphaned.removeAll(inUse);
    }

    List<Target> targets() {
        Set<Long> liveWorkers = processes.stream()
                .filter(process ->
                        ownership.of(process).stream().map(Held::connection).anyMatch(this::isLiveWorker))
                .map(process -> process.life().pid())
                .collect(Collectors.toSet());
        Set<Long> aboveLiveWorkers =
                liveWorkers.stream().flatMap(pid -> ancestors(pid).stream()).collect(Collectors.toSet());
        List<Target> targets = new ArrayList<>();
        for (LocalProcess process : processes) {
            Target target = targetOf(process);
            if (target == null) {
                continue;
            }
            String spared = ownReasonToSpare(process, target.connection);
            if (spared == null
                    && inodes.getOrDefault(target.connection.ends(), Set.of()).size() > 1) {
                spared = "two network namespaces have a connection with these addresses";
            } else if (spared == null && aboveLiveWorkers.contains(target.pid())) {
                spared = "it started a live worker";
            } else if (spared == null && ancestors(target.pid()).stream().anyMatch(liveWorkers::contains)) {
                // A fork keeps the sockets that its parent had at the time, even after a re-init.
                spared = "it is the child of a live worker";
            }
            targets.add(spared == null ? target : target.spared(spared));
        }
        return withLoadersOfSurvivorsSpared(targets);
    }

    /** Looks only at the process's own sockets, so it can be asked again just before a signal. */
    @Nullable
    String ownReasonToSpare(LocalProcess process, Reported listedFor) {
        for (Held held : ownership.of(process)) {
            Reported other = held.connection();
            if (isLiveWorker(other)) {
                return selection.names(listedFor)
                        ? "it also belongs to run " + other.runNumber() + " of job " + other.store()
                        : "it also holds a connection that is not stale";
            }
            // A loader is neither a launcher nor a rank on its way to a new run, whatever it has connected to.
            boolean outsider =
                    other.role() != Role.WORKER && reasonToEnd(other) == null && !DataLoaders.isLoader(process);
            if (outsider && other.role() == Role.LAUNCHER) {
                return "it holds a launcher's connection";
            } else if (outsider && !isSideConnection(other, listedFor)) {
                return "it also holds a connection that is not stale";
            }
        }
        return ownership.hasNewerConnection(process) ? "it holds a newer connection to a store" : null;
    }

    private @Nullable Target targetOf(LocalProcess process) {
        for (Held held :
                ownership.of(process).stream().sorted(MOST_TELLING_FIRST).toList()) {
            Reason reason = reasonToEnd(held.connection());
            if (reason != null && selection.covers(held.connection())) {
                return new Target(process, held.socket(), held.connection(), reason, null);
            }
        }
        return null;
    }

    private @Nullable Reason reasonToEnd(Reported connection) {
        if (selection.names(connection)) {
            return Reason.NAMED;
        } else if (connection.standing() == Standing.STALE) {
            return Reason.STALE;
        }
        return orphaned.contains(connection.ends()) ? Reason.ORPHANED : null;
    }

    private boolean isLiveWorker(Reported connection) {
        return connection.role() == Role.WORKER && reasonToEnd(connection) == null && !leftBehind.contains(connection);
    }

    /**
     * Whether a member of the named run merely has a plain store too. A connection that is in no run may also be the
     * start of a re-init, if the process has moved on or opened it after the run closed.
     */
    private boolean isSideConnection(Reported client, Reported member) {
        Run run = member.run();
        Long closedAtMillis = run == null ? null : run.closedAtMillis();
        return selection.names(member)
                && client.store().equals(member.store())
                && member.standing() != Standing.MOVED_ON
                && (closedAtMillis == null || client.connectedAtMillis() < closedAtMillis);
    }

    /** A rank fails when its loader dies, even a rank that has destroyed its group and holds no connection. */
    private List<Target> withLoadersOfSurvivorsSpared(List<Target> targets) {
        Set<Long> doomed = targets.stream()
                .filter(target -> target.sparedBecause == null)
                .map(Target::pid)
                .collect(Collectors.toSet());
        return targets.stream()
                .map(target -> target.sparedBecause == null
                                && loaders.mayServeItsParent(target.process)
                                && parents.containsKey(target.process.life().parent())
                                && !doomed.contains(target.process.life().parent())
                        ? target.spared("it loads data for a process that lives on")
                        : target)
                .toList();
    }

    private static boolean precedes(Reported earlier, Reported later) {
        Run first = earlier.run();
        Run second = later.run();
        return first != null
                && second != null
                && first.isClosed()
                && first.number() < second.number()
                && first.prefix().equals(second.prefix())
                && earlier.store().equals(later.store());
    }

    private Set<Long> ancestors(long pid) {
        Set<Long> ancestors = new HashSet<>();
        Long parent = parents.get(pid);
        // Pids that are reused during the scan could form a loop.
        while (parent != null && ancestors.add(parent)) {
            parent = parents.get(parent);
        }
        return ancestors;
    }
}
