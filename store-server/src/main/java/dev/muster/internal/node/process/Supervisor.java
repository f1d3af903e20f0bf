package dev.muster.internal.node.process;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;

/**
 * Runs one command in this JVM's place. It reaps every child of the JVM, so nothing else may start a process. Any
 * thread may call any method.
 */
public final class Supervisor {
    /** Set this property if the JVM is to write a class cache, which it does only at its own exit. */
    public static final String RECORDS_CLASSES = "muster.recordsClasses";

    private static final int PR_SET_DUMPABLE = 4;
    private static final int SIG_UNBLOCK = 1;
    private static final long POLL_MILLIS = 200;

    /**
     * Variables for the command. Those of {@code prependToPath} go before the old value, with a colon.
     *
     * @param uniqueValue one of the values of {@code set}: a plain word that no other command has
     */
    public record Additions(Map<String, String> set, Map<String, String> prependToPath, String uniqueValue) {}

    /**
     * How the command ended.
     *
     * @param status 128 + N for signal N
     * @param signal 0 unless the command died of one
     */
    public record Exit(int status, int signal) {
        /** From the kernel's word for it. */
        static Exit ofWaitStatus(int word) {
            int signal = word & 0x7f;
            return signal == 0 ? new Exit((word >> 8) & 0xff, 0) : ofSignal(signal);
        }

        public static Exit ofSignal(int signal) {
            return new Exit(128 + signal, signal);
        }

        /** For example {@code SIGSEGV}. */
        public String signalName() {
            return Signals.nameOf(signal);
        }

        /** Whether it is of a signal with which a launcher stops its workers. */
        public boolean isStop() {
            return signal != 0 && (Signals.setOf(signal) & Signals.STOPPING) != 0;
        }

        public boolean isKill() {
            return signal == Signals.KILL;
        }
    }

    private final Children children;
    private final JobProcesses job;
    private final SignalRelay relay;
    private final KnownProcesses knownProcesses;
    private final Inheritance inheritance = Inheritance.get();
    private final List<String> words;
    private final Path folder;

    private Supervisor(
            Children children, List<String> command, Additions additions, Path folder, JobProcesses.Terms terms)
            throws StartException {
        this.children = children;
        this.folder = folder;
        this.words = inheritance.arguments(command);
        Guard guard = new Guard(children, folder, terms.killAfter());
        knownProcesses = new KnownProcesses(guard::keep);
        SignalDelivery delivery = new SignalDelivery(children, knownProcesses, guard);
        // Threads start first: once the command runs, it is too late to find that there is no room for one.
        relay = new SignalRelay(children, inheritance.ignoredSignals(), delivery);
        children.startReaping();
        job = new JobProcesses(children, knownProcesses, relay, delivery, terms);
        relay.start(spawn(additions));
    }

    /** Starts the command once more. Call it only after it has ended. */
    public void startAgain(Additions additions) throws StartException {
        relay.whileInheritedSignalsAreIgnored(() -> spawn(additions));
    }

    /** Returns the signals that had arrived before there was a command to get them. */
    private long spawn(Additions additions) throws StartException {
        Environment environment = new Environment(inheritance.environment()).with(additions);
        String searchPath = environment.get("PATH").orElse(Program.USUAL_PATH);
        try (Spawn spawn = Spawn.ofCommand(inheritance, environment)) {
            long early = relay.arrived();
            knownProcesses.noteStarting(additions.uniqueValue());
            knownProcesses.noteCommand(Proc.of(children.startCommand(spawn, words, searchPath)), words);
            return early;
        }
    }

    /**
     * Starts the command.
     *
     * @param command the last words of this JVM's own command line
     * @param folderToRemove removed however this ends, by a failure to start too
     */
    public static Supervisor start(
            List<String> command, Additions additions, Path folderToRemove, JobProcesses.Terms terms)
            throws StartException {
        Children children = null;
        try {
            requireLinux();
            children = new Children();
            return new Supervisor(children, command, additions, folderToRemove, terms);
        } catch (StartException | OutOfMemoryError e) {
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

    /** The first {@code .py} file on the command line of the process, or of the nearest above it that has one. Empty if none has. */
    public String scriptOf(long pid) {
        return children.ancestry(pid).stream()
                .flatMap(process -> process.arguments().stream())
                .filter(word -> word.endsWith(".py"))
                .findFirst()
                .orElse("");
    }

    /** Begins to follow a live process to its end. */
    public ProcessEnd follow(long pid) {
        return new ProcessEnd(pid, children);
    }

    /** True once INT, TERM, HUP or QUIT has come, unless it was inherited as ignored. */
    public boolean wasAskedToStop() {
        return relay.wasAskedToStop();
    }

    /** False for one that has ended, though its parent has not looked yet. */
    public static boolean isRunning(long pid) {
        Proc process = Proc.of(pid);
        return process != null && !process.dead();
    }

    /** Records that this process of the command belongs to the job. One that ends is forgotten in time. */
    public void watch(long pid) {
        job.add(pid);
    }

    /** It has ended, is about to, or has become another program. */
    public void unwatch(long pid) {
        job.review(pid);
    }

    public JobProcesses job() {
        return job;
    }

    /** Empty if the condition came true first. That is asked five times a second, and after {@link #wake}. */
    public Optional<Exit> awaitExit(BooleanSupplier giveUp) throws InterruptedException {
        Optional<Exit> exit = children.awaitExit(0);
        while (exit.isEmpty() && !giveUp.getAsBoolean()) {
            exit = children.awaitExit(POLL_MILLIS);
            // Keep the guard's list of ranks current. It must tell ranks from loaders, and cannot ask once this JVM is
            // gone.
            job.learnRanks();
        }
        return exit;
    }

    public void wake() {
        children.wake();
    }

    /** Whether a signal has lately come with which schedulers warn of a job's end, such as USR1. */
    public boolean wasWarned() {
        return job.wasWarned();
    }

    /** Begins to measure whether the command's processes do anything. */
    public CommandActivity activity() {
        return new CommandActivity(children);
    }

    /** Ends this JVM as the command ended. It runs no shutdown hooks and flushes nothing, as that may block. */
    public void exitAs(Exit exit) {
        relay.close();
        Folders.remove(folder);
        children.endHelpers();
        JvmAttach.removeSocket();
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
        if (Boolean.getBoolean(RECORDS_CLASSES)) {
            Runtime.getRuntime().halt(exit.status());
        }
        Libc._exit(exit.status());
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
