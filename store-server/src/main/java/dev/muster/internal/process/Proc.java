package dev.muster.internal.process;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** A process as /proc showed it. A pid is reused, but never with the same start time. */
record Proc(long pid, long startTicks, long parent, boolean dead) {
    // Fields of /proc/PID/stat, counted from the one after the command's name.
    private static final int STATE = 0;
    private static final int PARENT = 1;
    private static final int THREADS = 17;
    private static final int START_TICKS = 19;

    static @Nullable Proc of(long pid) {
        String stat = read(pid, "stat");
        // The name is in brackets and may hold anything, brackets and spaces too.
        String[] fields = stat.substring(stat.lastIndexOf(')') + 1).strip().split(" ", -1);
        if (fields.length <= START_TICKS) {
            return null;
        }
        // A first thread that has ended reads as a zombie while the others run on.
        boolean dead = "ZX".contains(fields[STATE]) && Long.parseLong(fields[THREADS]) <= 1;
        return new Proc(pid, Long.parseLong(fields[START_TICKS]), Long.parseLong(fields[PARENT]), dead);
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
