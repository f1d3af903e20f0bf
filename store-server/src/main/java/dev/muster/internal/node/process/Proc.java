package dev.muster.internal.node.process;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A process as /proc showed it. A pid is reused, but never with the same start time.
 *
 * @param isFork whether it is a copy of its first parent, and has run no program of its own
 * @param image where its program and stack lie in memory, which a fork keeps and an exec changes
 * @param waitStatus what its parent will be told, once it is exiting; else zero
 */
record Proc(
        long pid,
        long startTicks,
        long parent,
        long group,
        long session,
        State state,
        long cpuTicks,
        boolean isFork,
        long image,
        int waitStatus) {
    enum State {
        /** On a processor, in line for one, or waiting for a disk. */
        BUSY,
        ASLEEP,
        /** By a signal or a debugger. */
        STOPPED,
        DEAD
    }

    private static final int EXITING = 0x4;
    private static final int FORKED_WITHOUT_EXEC = 0x40;

    // Fields of /proc/PID/stat, counted from the one after the command's name.
    private static final int STATE = 0;
    private static final int PARENT = 1;
    private static final int GROUP = 2;
    private static final int SESSION = 3;
    private static final int FLAGS = 6;
    private static final int USER_TICKS = 11;
    private static final int SYSTEM_TICKS = 12;
    private static final int THREADS = 17;
    private static final int START_TICKS = 19;
    private static final int END_OF_CODE = 24;
    private static final int START_OF_STACK = 25;
    private static final int EXIT_CODE = 49;

    static @Nullable Proc of(long pid) {
        String stat = read(pid, "stat");
        // The name is in brackets and may hold anything, brackets and spaces too.
        String[] fields = stat.substring(stat.lastIndexOf(')') + 1).strip().split(" ", -1);
        if (fields.length <= START_OF_STACK) {
            return null;
        }
        State state = switch (fields[STATE]) {
            case "R", "D" -> State.BUSY;
            case "T", "t" -> State.STOPPED;
            // A first thread that has ended reads as a zombie while the others run on.
            case "Z", "X" -> Long.parseLong(fields[THREADS]) <= 1 ? State.DEAD : State.ASLEEP;
            default -> State.ASLEEP;
        };
        return new Proc(
                pid,
                Long.parseLong(fields[START_TICKS]),
                Long.parseLong(fields[PARENT]),
                Long.parseLong(fields[GROUP]),
                Long.parseLong(fields[SESSION]),
                state,
                Long.parseLong(fields[USER_TICKS]) + Long.parseLong(fields[SYSTEM_TICKS]),
                (Long.parseLong(fields[FLAGS]) & FORKED_WITHOUT_EXEC) != 0,
                31 * Long.parseUnsignedLong(fields[END_OF_CODE]) + Long.parseUnsignedLong(fields[START_OF_STACK]),
                (Long.parseLong(fields[FLAGS]) & EXITING) != 0 && fields.length > EXIT_CODE
                        ? Integer.parseInt(fields[EXIT_CODE])
                        : 0);
    }

    static boolean isAlive(String identity) {
        Proc now = of(Long.parseLong(identity.substring(0, identity.indexOf(':'))));
        return now != null && !now.dead() && now.identity().equals(identity);
    }

    /** A file of /proc/PID, a char for each byte. Empty if the process is gone. */
    static String read(long pid, String file) {
        try (InputStream in = new FileInputStream("/proc/" + pid + "/" + file)) {
            return new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            return "";
        }
    }

    /** The first word after the label that starts a line of such a file, or "". */
    static String value(long pid, String file, String label) {
        String text = read(pid, file);
        int line = text.startsWith(label) ? 0 : text.indexOf("\n" + label);
        if (line < 0) {
            return "";
        }
        String rest = text.substring(text.indexOf(label, line) + label.length()).stripLeading();
        int end = 0;
        while (end < rest.length() && !Character.isWhitespace(rest.charAt(end))) {
            end++;
        }
        return rest.substring(0, end);
    }

    /** One of the sets of signals in /proc/PID/status. */
    static long signals(long pid, String label) {
        String set = value(pid, "status", label);
        return set.isEmpty() ? 0 : Long.parseUnsignedLong(set, 16);
    }

    boolean dead() {
        return state == State.DEAD;
    }

    boolean catches(int signal) {
        return (signals(pid, "SigCgt:") & Signals.setOf(signal)) != 0;
    }

    boolean ignores(int signal) {
        return (signals(pid, "SigIgn:") & Signals.setOf(signal)) != 0;
    }

    /** Raw words. */
    List<String> arguments() {
        String line = read(pid, "cmdline");
        // A process that has given itself a title may have left out the last zero.
        return RawText.words(line.isEmpty() || line.endsWith("\0") ? line : line + "\0");
    }

    /** The file name of what it runs, which a script or a new title does not change. Empty if that cannot be read. */
    String program() {
        try {
            return String.valueOf(
                    Files.readSymbolicLink(Path.of("/proc/" + pid + "/exe")).getFileName());
        } catch (IOException e) {
            return "";
        }
    }

    /** Names this process and no other, ever. */
    String identity() {
        return pid + ":" + startTicks;
    }

    /** Sends nothing if the pid is another process's by now. False only if the signal is not permitted. */
    boolean signal(int signal) {
        Proc now = of(pid);
        return now == null
                || now.startTicks != startTicks
                || Libc.kill((int) pid, signal) == 0
                || Libc.errno() != Libc.EPERM;
    }
}
