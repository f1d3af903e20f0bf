package dev.muster.internal.explain.history;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A user's record of the jobs that had no server. Each {@code muster run} writes one file, in the history file's format,
 * so that any number of them can share the folder, from many hosts, without a lock.
 *
 * @param isChosen whether the user named it, and so wants to hear if it cannot be used
 */
public record HistoryFolder(Path path, boolean isChosen) {
    /** Of each kind, so that a sweep of good jobs cannot push out a failure. */
    private static final int MOST_FILES = 500;

    private static final int MOST_RUNS_OF_A_KIND = 50;
    private static final int MOST_FILE_BYTES = 16 << 20;
    private static final long HOUR_MILLIS = 3_600_000;
    private static final String TROUBLED = ".trouble.jsonl";
    private static final String QUIET = ".jsonl";
    private static final Pattern NAME = Pattern.compile("\\d{13,}-[\\w-]+(\\.trouble)?\\.jsonl");

    /** Where the XDG convention keeps a program's state. */
    public static HistoryFolder usual(Map<String, String> environment) {
        String state = environment.getOrDefault("XDG_STATE_HOME", "");
        String home = environment.getOrDefault("HOME", "");
        Path base = state.startsWith("/")
                ? Path.of(state)
                : Path.of(home.startsWith("/") ? home : System.getProperty("user.home"), ".local/state");
        return new HistoryFolder(base.resolve("muster/history"), false);
    }

    /** The runs are one command's, oldest first. */
    public void save(List<PastRun> runs, String commandId, long nowMillis) throws IOException {
        if (runs.isEmpty()) {
            return;
        } else if (!isChosen) {
            requireOwn();
        }
        ByteArrayOutputStream lines = new ByteArrayOutputStream();
        newestOfEachKind(runs).forEach(run -> lines.writeBytes(HistoryLines.write(run)));
        String name = nowMillis + "-" + commandId.replaceAll("[^\\w-]", "_")
                + (runs.stream().anyMatch(PastRun::hadTrouble) ? TROUBLED : QUIET);
        Files.createDirectories(
                path, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        Path file = path.resolve(name);
        try (OutputStream out = Channels.newOutputStream(
                PrivateFiles.open(file, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE))) {
            lines.writeTo(out);
        } catch (FileAlreadyExistsException savedByAnotherNode) {
            return;
        }
        dropOldest();
    }

    /** For a command that was lost. Its job's other nodes may share the folder, so they all choose one name for the file. */
    public void saveInPlaceOf(String commandId, List<PastRun> runs, long nowMillis) throws IOException {
        save(runs, commandId, nowMillis - nowMillis % HOUR_MILLIS);
    }

    /** Oldest first. A file that cannot be read is left out, and the warning is told why. */
    public List<PastRun> read(Consumer<String> warning) {
        List<PastRun> runs = new ArrayList<>();
        try {
            for (Path file : Files.isDirectory(path) ? files() : List.<Path>of()) {
                History its = new History();
                try (InputStream in = Files.newInputStream(file)) {
                    HistoryLines.read(new String(in.readNBytes(MOST_FILE_BYTES), StandardCharsets.UTF_8), its);
                } catch (NoSuchFileException droppedJustNow) {
                    continue;
                } catch (IOException e) {
                    warning.accept("skipped " + file + ": " + reason(e));
                }
                runs.addAll(its.after(Long.MIN_VALUE));
            }
        } catch (IOException e) {
            warning.accept("cannot read " + path + ": " + reason(e));
        }
        return runs;
    }

    /** Java gives only the path for the commonest errors. */
    public static String reason(IOException e) {
        return e instanceof AccessDeniedException
                ? "permission denied"
                : e instanceof FileAlreadyExistsException ? "it is not a folder" : String.valueOf(e.getMessage());
    }

    /** Under sudo the home may be another user's, who could then no longer write to what root had made in it. */
    private void requireOwn() throws IOException {
        Path existing = path;
        while (existing != null && !Files.exists(existing)) {
            existing = existing.getParent();
        }
        if (existing == null || !Files.getOwner(existing).equals(Files.getOwner(Path.of("/proc/self")))) {
            throw new IOException("it is another user's");
        }
    }

    private static Stream<PastRun> newestOfEachKind(List<PastRun> runs) {
        return runs.stream().collect(Collectors.partitioningBy(PastRun::hadTrouble)).values().stream()
                .flatMap(those -> those.stream().skip(Math.max(0, those.size() - MOST_RUNS_OF_A_KIND)))
                .sorted(Comparator.comparingLong(PastRun::id));
    }

    private void dropOldest() throws IOException {
        for (List<Path> those : files().stream()
                .collect(Collectors.partitioningBy(file -> file.toString().endsWith(TROUBLED)))
                .values()) {
            for (Path old : those.subList(0, Math.max(0, those.size() - MOST_FILES))) {
                Files.deleteIfExists(old);
            }
        }
    }

    /** Only Muster's own, oldest first. */
    private List<Path> files() throws IOException {
        try (Stream<Path> all = Files.list(path)) {
            return all.filter(file ->
                            NAME.matcher(String.valueOf(file.getFileName())).matches())
                    .sorted()
                    .toList();
        }
    }
}
