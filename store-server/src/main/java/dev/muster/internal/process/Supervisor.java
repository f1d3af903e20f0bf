package dev.muster.internal.process;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;

/**
 * Runs one command in this JVM's place. It reaps every child of the JVM, so nothing else may start a process. Any
 * thread may call any method.
 */
public final class Supervisor {
    private static final int PR_SET_DUMPABLE = 4;
    private static final int SIG_UNBLOCK = 1;
    private static final long POLL_MILLIS = 10;

    /** Some helpers, such as Python's resource tracker, end just after their parent, and are no leftovers. */
    private static final Duration SETTLE = Duration.ofMillis(200);

    /** Variables for the command. Those of {@code prependToPath} go before the old value, with a colon. */
    public record Additions(Map<String, String> set, Map<String, String> prependToPath) {}

    /**
     * How the command ended.
     *
     * @param status 128 + N for signal N
     * @param signal 0 unless the command died of one
     */
    public record Exit(int status, int signal) {}

    /** The survivors are processes that may not be signalled, or that outlasted KILL. */
    public record Sweep(int ended, List<Long> survivors) {}

    /** How many descendants a process has, and the file names of what the command's other processes run. */
    public record Relatives(int descendants, List<String> otherPrograms) {}

    private final Children children;
    private final Guard guard;
    private final Relay relay;
    private final Path folder;
    private final long commandPid;

    private Supervisor(Children children, List<String> command, Additions additions, Path folder)
            throws StartException {
        this.children = children;
        this.folder = folder;
        Inheritance inheritance = Inheritance.get();
        List<String> words = inheritance.arguments(command);
        Environment environment = new Environment(inheritance.environment()).with(additions);
        String searchPath = environment.get("PATH").orElse(Program.USUAL_PATH);
        guard = new Guard(children, folder);
        relay = new Relay(children, inheritance.ignoredSignals());
        long early;
        try (Spawn spawn = Spawn.ofCommand(inheritance, environment)) {
            early = relay.arrived();
            commandPid = children.startCommand(spawn, words, searchPath);
            Proc started = Proc.of(commandPid);
            if (started != null) {
                guard.watch(started);
            }
        }
        relay.start(early);
        children.startReaping();
    }

    /**
     * Starts the command.
     *
     * @param command the last words of this JVM's own command line
     * @param folderToRemove removed however this ends, by a failure to start too
     */
    public static Supervisor start(List<String> command, Additions additions, Path folderToRemove)
            throws StartException {
        Children children = null;
        try {
            requireLinux();
            children = new Children();
            return new Supervisor(children, command, additions, folderToRemove);
        } catch (StartException e) {
            Folders.remove(folderToRemove);
            if (children != null) {
                children.endHelpers();
            }
            throw e;
        } catch (LinkageError e) {
            Folders.remove(folderToRemove);
            throw new StartException(StartException.OWN_FAILURE, "cannot load the native code that run needs: " + e);
        }
    }

    /** Whether a signal or a debugger has stopped the process. */
    public static boolean isFrozen(long pid) {
        return Proc.value(pid, "status", "State:").equalsIgnoreCase("T");
    }

    /** The pid, its parent, and so on up to this JVM's child. Empty unless it is the command or came from it. */
    public List<Long> ancestry(long pid) {
        return children.ancestry(pid).stream().map(Proc::pid).toList();
    }

    /** Live ones only. This reads all of /proc. */
    public Relatives relativesOf(long pid) {
        ProcessTable table = new ProcessTable();
        Set<Proc> below = Set.copyOf(table.withDescendants(table.childrenOf(pid)));
        return new Relatives(
                (int) below.stream().filter(process -> !process.dead()).count(),
                children.ofCommand().stream()
                        .filter(process -> process.pid() != pid && !process.dead() && !below.contains(process))
                        .map(Proc::program)
                        .toList());
    }

    /** True once INT, TERM, HUP or QUIT has come, unless it was inherited as ignored. */
    public boolean wasAskedToStop() {
        return relay.wasAskedToStop();
    }

    /** Has this process of the command ended if the JVM is killed, even if it is an orphan by then. */
    public void watch(long pid) {
        children.ancestry(pid).stream().findFirst().ifPresent(guard::watch);
    }

    public void unwatch(long pid) {
        if (pid != commandPid) {
            guard.unwatch(pid);
        }
    }

    public Exit awaitExit() {
        return children.awaitExit();
    }

    /** Ends these processes and their descendants, and waits for that. Any that is not the command's is left alone. */
    public void end(Collection<Long> pids) {
        run(Ending.ofTrees(pids.stream()
                .flatMap(pid -> children.ancestry(pid).stream().limit(1))
                .map(Proc::identity)
                .toList()));
    }

    /** Waits for these processes to end by themselves, for at most this long, or until it is asked to stop. */
    public void awaitEnd(Collection<Long> pids, Duration patience) {
        awaitUntil(
                () -> wasAskedToStop()
                        || pids.stream().allMatch(pid -> children.ancestry(pid).isEmpty()),
                patience);
    }

    public Sweep endLeftovers() {
        awaitUntil(() -> children.ofCommand().isEmpty(), SETTLE);
        return run(new Ending(() -> {
            List<Proc> left = children.ofCommand();
            // Whoever is tired of the grace may kill this JVM.
            left.forEach(guard::watch);
            return left;
        }));
    }

    /** Ends this JVM as the command ended, with no shutdown hooks. Never returns. */
    public void exitAs(Exit exit) {
        relay.close();
        Folders.remove(folder);
        children.endHelpers();
        System.out.flush();
        System.err.flush();
        // The JVM's own exit would remove this file, but also wait 300 ms for threads that are in native code.
        String perfData = "/tmp/hsperfdata_" + System.getProperty("user.name");
        new File(perfData, Long.toString(ProcessHandle.current().pid())).delete();
        if (exit.signal() != 0) {
            // A core dump would overwrite the command's.
            Libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
            Libc.signal(exit.signal(), Libc.SIG_DFL);
            Libc.pthread_sigmask(SIG_UNBLOCK, Signals.forC(Signals.setOf(exit.signal())), null);
            Libc.raise(exit.signal());
        }
        Libc._exit(exit.status());
    }

    private static void awaitUntil(BooleanSupplier done, Duration patience) {
        long deadline = System.nanoTime() + patience.toNanos();
        while (!done.getAsBoolean() && System.nanoTime() - deadline < 0) {
            Pause.millis(POLL_MILLIS);
        }
    }

    private Sweep run(Ending ending) {
        long before = relay.interrupts();
        return ending.run(() -> relay.interrupts() > before);
    }

    private static void requireLinux() throws StartException {
        if (!System.getProperty("os.name").equals("Linux")
                || !Set.of("amd64", "aarch64").contains(System.getProperty("os.arch"))) {
            throw new StartException(StartException.OWN_FAILURE, "run works only on Linux, on x86-64 or AArch64");
        } else if (!isProcOwn()) {
            throw new StartException(StartException.OWN_FAILURE, "run needs the /proc of its own pid namespace");
        }
    }

    /** The pids in an outer namespace's /proc would name other processes here. */
    private static boolean isProcOwn() {
        try {
            String self = Files.readSymbolicLink(Path.of("/proc/self")).toString();
            return self.equals(Long.toString(ProcessHandle.current().pid()));
        } catch (IOException e) {
            return false;
        }
    }
}
