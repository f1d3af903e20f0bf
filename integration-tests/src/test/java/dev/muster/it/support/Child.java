package dev.muster.it.support;

import static dev.muster.it.support.Wait.PATIENCE;

import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A process that a test started. Its output is stdout and stderr together; signal N gives the status 128 + N. */
public final class Child implements AutoCloseable {
    private static final int POLL_MILLIS = 10;

    private final String name;
    private final long pid;
    private final Path log;
    private final OutputStream stdin;
    private final CompletableFuture<Integer> exit;
    private final Runnable killAll;

    Child(String name, long pid, Path log, OutputStream stdin, CompletableFuture<Integer> exit, Runnable killAll) {
        this.name = name;
        this.pid = pid;
        this.log = log;
        this.stdin = stdin;
        this.exit = exit;
        this.killAll = killAll;
    }

    public long pid() {
        return pid;
    }

    public boolean isAlive() {
        return !exit.isDone();
    }

    public String output() {
        return read(log);
    }

    public List<String> lines() {
        return output().lines().toList();
    }

    /** Waits for a line that contains the text, and returns it. Fails at once if the process ends without one. */
    public String awaitLine(String text) {
        return awaitLines(text, 1).get(0);
    }

    /** Waits until {@code muster run} has printed the text, and returns that line and the rest of its finding as one. */
    public String awaitFinding(String text) {
        return find("(" + Pattern.quote(awaitLine(text)) + "(?:\nmuster:   .*)*)")
                .replace("\nmuster:   ", " ");
    }

    /** Waits until at least so many lines contain the text, and returns all that do. */
    public List<String> awaitLines(String text, int count) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (true) {
            boolean over = !isAlive() || System.nanoTime() - deadline > 0;
            String output = output();
            List<String> found = output.substring(0, output.lastIndexOf('\n') + 1)
                    .lines()
                    .filter(line -> line.contains(text))
                    .toList();
            if (found.size() >= count) {
                return found;
            } else if (over) {
                throw new AssertionError(this + " printed '" + text + "' " + found.size() + " of " + count + " times");
            }
            endsWithin(POLL_MILLIS);
        }
    }

    /** The first group of the pattern, in the output so far. */
    public String find(String regex) {
        Matcher matcher = Pattern.compile(regex, Pattern.MULTILINE).matcher(output());
        if (!matcher.find()) {
            throw new AssertionError(this + " printed nothing like " + regex);
        }
        return matcher.group(1);
    }

    /** Writes a line to standard input. A script waits for it with {@code input()}. */
    public void send(String line) {
        Io.unchecked(() -> {
            stdin.write((line + "\n").getBytes(StandardCharsets.UTF_8));
            stdin.flush();
            return null;
        });
    }

    /** Sends STOP, CONT, TERM or another signal to this process alone. */
    public void signal(String signal) {
        if (!isAlive()) {
            throw new AssertionError("cannot signal " + this);
        }
        signal(signal, pid);
    }

    /** The same for a descendant, such as a launcher's worker. */
    public static void signal(String signal, long pid) {
        ProcessBuilder kill = new ProcessBuilder("sh", "-c", "kill -s \"$0\" \"$1\"", signal, Long.toString(pid));
        if (pid <= 1 || Io.unchecked(() -> kill.start().waitFor()) != 0) {
            throw new AssertionError("could not send " + signal + " to " + pid);
        }
    }

    /** Sends KILL to this process alone, and waits until it is gone. */
    public void kill() {
        signal("KILL");
        awaitExit();
    }

    public int awaitExit() {
        if (!endsWithin(PATIENCE.toMillis())) {
            throw new AssertionError(this + " did not end within " + PATIENCE.toSeconds() + " s");
        }
        return exit.join();
    }

    /** Waits for the exit status 0, and returns the output. */
    public String awaitSuccess() {
        if (awaitExit() != 0) {
            throw new AssertionError(this + " failed");
        }
        return output();
    }

    /** Waits for all to exit with 0. Fails as soon as one fails, as the others are then likely to hang. */
    public static void awaitSuccess(List<Child> children) {
        Wait.eventually("every one of " + children + " ends").until(() -> {
            List<Child> ended =
                    children.stream().filter(child -> !child.isAlive()).toList();
            ended.forEach(child -> child.awaitSuccess());
            return ended.size() == children.size();
        });
    }

    /** Kills the process and its descendants. */
    @Override
    public void close() {
        killAll.run();
    }

    @Override
    public String toString() {
        return name + " (pid " + pid + ", " + (isAlive() ? "running" : "exit status " + exit.join()) + ")";
    }

    static String read(Path file) {
        return new String(Io.unchecked(() -> Files.readAllBytes(file)), StandardCharsets.UTF_8);
    }

    private boolean endsWithin(long millis) {
        return Io.unchecked(() -> {
            try {
                exit.get(millis, TimeUnit.MILLISECONDS);
                return true;
            } catch (TimeoutException e) {
                return false;
            } catch (ExecutionException e) {
                throw new IllegalStateException(e);
            }
        });
    }
}
