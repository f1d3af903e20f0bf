package dev.muster.internal.cli.reap;

import dev.muster.internal.cli.reap.ProcFs.LocalProcess;
import dev.muster.internal.cli.reap.ProcFs.Pipes;
import dev.muster.internal.cli.reap.ProcFs.Traits;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Tells the worker processes of PyTorch's {@code DataLoader} from other forks, and finds those whose rank is dead.
 *
 * <p>A dead parent proves nothing, since a job may daemonise. But a loader only serves its queues, which are pipes, and
 * is of no use once no other kind of process holds them. Pipes have the same inode in every pid namespace.
 */
final class DataLoaders {
    /** From PyTorch 2.5. */
    private static final String NAME = "pt_data_worker";
    /** SIGBUS, SIGFPE, SIGSEGV and SIGTERM, which every release's loader catches. */
    private static final long LOADER_SIGNALS = mask(7, 8, 11, 15);
    /** SIGILL and SIGABRT. A crash reporter, such as Python's faulthandler, catches them along with the others. */
    private static final long REPORTER_SIGNALS = mask(4, 6);

    private final Map<Long, LocalProcess> byPid = new HashMap<>();
    private final Set<Long> pipesOfOthers = new HashSet<>();

    DataLoaders(List<LocalProcess> processes) {
        for (LocalProcess process : processes) {
            byPid.put(process.life().pid(), process);
            if (!isLoader(process)) {
                pipesOfOthers.addAll(pipes(process));
            }
        }
    }

    static boolean isLoader(LocalProcess process) {
        Traits traits = process.traits();
        return traits.forked()
                && (traits.name().equals(NAME)
                        || (traits.caughtSignals() & (LOADER_SIGNALS | REPORTER_SIGNALS)) == LOADER_SIGNALS);
    }

    /** Whether it is a loader that nobody can feed or read any more. */
    boolean isOrphan(LocalProcess process) {
        Set<Long> queues = queues(process);
        return isLoader(process)
                && !queues.isEmpty()
                && Collections.disjoint(queues, pipesOfOthers)
                && !mayServeItsParent(process);
    }

    /** Whether it is a loader whose parent is its rank, or cannot be shown not to be. */
    boolean mayServeItsParent(LocalProcess process) {
        if (!isLoader(process)) {
            return false;
        }
        LocalProcess parent = byPid.get(process.life().parent());
        if (parent == null) {
            return true;
        } else if (parent.pipes() == null) {
            // An ordinary user cannot look into init, but can see that it runs another program.
            return parent.command().isEmpty() || parent.command().equals(process.command());
        }
        return !Collections.disjoint(queues(process), pipes(parent));
    }

    /** A fork holds both ends of each queue, and only one end of a pipe such as its standard output. */
    private static Set<Long> queues(LocalProcess process) {
        Pipes pipes = process.pipes();
        return pipes == null
                ? Set.of()
                : pipes.read().stream().filter(pipes.written()::contains).collect(Collectors.toSet());
    }

    private static Set<Long> pipes(LocalProcess process) {
        Set<Long> all = new HashSet<>();
        Pipes pipes = process.pipes();
        if (pipes != null) {
            all.addAll(pipes.read());
            all.addAll(pipes.written());
        }
        return all;
    }

    private static long mask(int... signals) {
        return IntStream.of(signals).mapToLong(signal -> 1L << (signal - 1)).sum();
    }
}
