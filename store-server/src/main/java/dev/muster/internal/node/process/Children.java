package dev.muster.internal.node.process;

import dev.muster.internal.core.limits.Recent;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * This process's children: the command, its orphans, the helpers, and any that have nothing to do with the command.
 * They are reaped under this object's lock, so while it is held no child vanishes and no child's pid is reused.
 */
final class Children {
    private static final int PR_SET_CHILD_SUBREAPER = 36;
    private static final int P_ALL = 0;
    private static final int WNOHANG = 1;
    private static final int WEXITED = 4;
    private static final int WNOWAIT = 0x1000000;
    private static final int SIGINFO_BYTES = 128;
    private static final int MOST_GENERATIONS = 4096;
    private static final int MOST_REMEMBERED = 1024;
    private static final long HELPER_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final long self = ProcessHandle.current().pid();
    private final Set<Long> helpers = new HashSet<>();
    private final Map<Long, Supervisor.Exit> reaped = Recent.map(MOST_REMEMBERED);
    private final @Nullable OrphanMark mark;
    private int command;
    private boolean isWoken;
    private Supervisor.@Nullable Exit exit;

    Children() throws StartException {
        // If SIGCHLD was inherited as ignored, the kernel would discard the command's exit status.
        Libc.signal(Signals.CHLD, Libc.SIG_DFL);
        // A container's first process adopts the orphans of all the others.
        boolean strangers = self == 1 || awaitChild(WNOHANG);
        mark = strangers ? new OrphanMark(self) : null;
        if (Libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0) {
            throw new StartException(
                    StartException.OWN_FAILURE, "cannot adopt the command's orphans: " + Libc.strerror(Libc.errno()));
        }
    }

    synchronized int startCommand(Spawn spawn, List<String> words, String searchPath) throws StartException {
        command = Program.start(spawn, words, searchPath);
        exit = null;
        return command;
    }

    synchronized long startHelper(Spawn spawn, List<String> words) throws StartException {
        String searchPath =
                Program.USUAL_PATH + ":" + RawText.of(System.getenv().getOrDefault("PATH", "/bin"));
        try {
            long pid = Program.start(spawn, words, searchPath);
            helpers.add(pid);
            return pid;
        } catch (StartException e) {
            throw new StartException(StartException.OWN_FAILURE, "cannot start a helper: " + e.getMessage());
        }
    }

    void startReaping() {
        Thread reaper = new Thread(
                () -> {
                    while (awaitChild(0) || Libc.errno() == Libc.EINTR) {
                        reap();
                    }
                },
                "reaper");
        reaper.setDaemon(true);
        reaper.start();
    }

    /** It returns early, with nothing, after {@link #wake}. */
    synchronized Optional<Supervisor.Exit> awaitExit(long millis) throws InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        while (exit == null && !isWoken && deadline - System.nanoTime() > 0) {
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
        isWoken = false;
        return Optional.ofNullable(exit);
    }

    synchronized void wake() {
        isWoken = true;
        notifyAll();
    }

    /** How a child that was reaped here has ended, or null. It is told once. */
    synchronized Supervisor.@Nullable Exit takeExitOf(long pid) {
        return reaped.remove(pid);
    }

    /** Null once it has ended. */
    synchronized @Nullable Proc command() {
        return exit != null ? null : Proc.of(command);
    }

    synchronized void killHelper(long pid) {
        if (helpers.contains(pid)) {
            Libc.kill((int) pid, Signals.KILL);
        }
    }

    /**
     * Kills the helpers and reaps them, because a container's first process may never reap them once this one exits.
     */
    synchronized void endHelpers() {
        helpers.forEach(this::killHelper);
        long deadline = System.nanoTime() + HELPER_PATIENCE_NANOS;
        while (!helpers.isEmpty() && System.nanoTime() - deadline < 0) {
            Pause.millis(1);
            reap();
        }
    }

    /**
     * The command, its orphans and their descendants. With zombies, so it is empty only if nothing is left: a process
     * that forks and exits during the pass stays in it.
     */
    synchronized List<Proc> ofCommand() {
        reap();
        ProcessTable table = new ProcessTable();
        return table.withDescendants(table.childrenOf(self).stream()
                .filter(child -> isOfCommand(child.pid()))
                .toList());
    }

    /** From the process up to this one's child, or empty if it is not the command's. */
    synchronized List<Proc> ancestry(long pid) {
        List<Proc> line = new ArrayList<>();
        Proc next = Proc.of(pid);
        for (int step = 0; next != null && step < MOST_GENERATIONS; step++) {
            line.add(next);
            if (next.parent() == self) {
                return isOfCommand(next.pid()) ? line : List.of();
            } else if (next.parent() <= 1) {
                break;
            }
            Proc parent = Proc.of(next.parent());
            if (parent == null || parent.startTicks() > next.startTicks()) {
                // The parent has just ended, so there is a new one.
                line.clear();
                parent = Proc.of(pid);
            }
            next = parent;
        }
        return List.of();
    }

    private boolean isOfCommand(long child) {
        return (child == command && exit == null) || (!helpers.contains(child) && (mark == null || mark.isOn(child)));
    }

    private synchronized void reap() {
        int[] status = new int[1];
        for (int pid = Libc.waitpid(-1, status, WNOHANG); pid > 0; pid = Libc.waitpid(-1, status, WNOHANG)) {
            helpers.remove((long) pid);
            reaped.put((long) pid, Supervisor.Exit.ofWaitStatus(status[0]));
            if (pid == command && exit == null) {
                exit = Supervisor.Exit.ofWaitStatus(status[0]);
                notifyAll();
            }
        }
    }

    /** Leaves the child to be reaped. False if there is no child at all. */
    private static boolean awaitChild(int options) {
        return Libc.waitid(P_ALL, 0, new byte[SIGINFO_BYTES], WEXITED | WNOWAIT | options) == 0;
    }
}
