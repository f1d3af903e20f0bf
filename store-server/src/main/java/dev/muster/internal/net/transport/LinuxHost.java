package dev.muster.internal.net.transport;

import dev.muster.internal.core.text.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Stream;

/** What Linux tells of this host through /proc. Elsewhere every answer is empty. */
public final class LinuxHost {
    private static final String LISTENING = "0A";
    private static final int MOST_COMMAND_CHARS = 300;

    private LinuxHost() {}

    public static OptionalLong descriptorLimit() {
        String label = "Max open files";
        for (String line : lines(Path.of("/proc/self/limits"))) {
            if (line.startsWith(label)) {
                String limits = line.substring(label.length()).strip();
                return number(limits.substring(0, limits.indexOf(' ')));
            }
        }
        return OptionalLong.empty();
    }

    /** The longest queue of connections that the kernel lets a port have. */
    public static OptionalLong backlogLimit() {
        List<String> lines = lines(Path.of("/proc/sys/net/core/somaxconn"));
        return lines.isEmpty() ? OptionalLong.empty() : number(lines.get(0));
    }

    /** A process that listens on a port. Its name and command line are printable. */
    public record Listener(long pid, String name, String command) {}

    /** Other users' processes show only to root. A forked child may share its parent's socket, and the oldest is named. */
    public static Optional<Listener> listenerOn(int port) {
        Set<String> sockets = new HashSet<>();
        for (String table : List.of("/proc/net/tcp", "/proc/net/tcp6")) {
            for (String line : lines(Path.of(table))) {
                String[] columns = line.strip().split("\\s+", -1);
                if (columns.length > 9
                        && columns[1].endsWith(":%04X".formatted(port))
                        && columns[3].equals(LISTENING)) {
                    sockets.add("socket:[" + columns[9] + "]");
                }
            }
        }
        return sockets.isEmpty()
                ? Optional.empty()
                : ProcessHandle.allProcesses()
                        .filter(process -> holdsAny(folderOf(process), sockets))
                        .min(Comparator.comparing(
                                process -> process.info().startInstant().orElse(Instant.MAX)))
                        .map(process -> describe(process.pid()));
    }

    public static Listener describe(long pid) {
        Path folder = Path.of("/proc", Long.toString(pid));
        String words = String.join(" ", lines(folder.resolve("cmdline")))
                .replace('\0', ' ')
                .strip();
        // Muster's own command line says more without Java's flags.
        String command = Text.withoutWebhook(
                        new String(words.getBytes(StandardCharsets.ISO_8859_1), StandardCharsets.UTF_8))
                .replaceFirst("^\\S*java .*?-jar .*?muster\\.jar", "muster");
        return new Listener(
                pid,
                Text.printable(String.join("", lines(folder.resolve("comm")))),
                Text.printable(
                        command.length() <= MOST_COMMAND_CHARS
                                ? command
                                : command.substring(0, MOST_COMMAND_CHARS) + "..."));
    }

    private static Path folderOf(ProcessHandle process) {
        return Path.of("/proc", Long.toString(process.pid()));
    }

    private static boolean holdsAny(Path process, Set<String> sockets) {
        try (Stream<Path> descriptors = Files.list(process.resolve("fd"))) {
            return descriptors.anyMatch(descriptor -> sockets.contains(target(descriptor)));
        } catch (IOException | UncheckedIOException notOursOrGone) {
            return false;
        }
    }

    private static String target(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (IOException closedMeanwhile) {
            return "";
        }
    }

    private static OptionalLong number(String text) {
        try {
            return OptionalLong.of(Long.parseLong(text.strip()));
        } catch (NumberFormatException unlimited) {
            return OptionalLong.empty();
        }
    }

    private static List<String> lines(Path file) {
        try {
            return Files.readAllLines(file, StandardCharsets.ISO_8859_1);
        } catch (IOException notLinux) {
            return List.of();
        }
    }
}
