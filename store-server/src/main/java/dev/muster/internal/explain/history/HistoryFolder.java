package dev.muster.internal.explain.history;

import dev.muster.internal.explain.history.SavedFile.Kind;
import dev.muster.internal.explain.history.SavedFile.Writer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A user's record of the jobs that had no server. Each {@code muster run} writes one file, in the history file's format,
 * so that any number of them can share the folder, from many hosts, without a lock.
 *
 * @param isChosen whether the user named it, and so wants to hear if it cannot be used
 */
public record HistoryFolder(Path path, boolean isChosen) {
    /** A command writes its draft at least this often, which shows other machines that it still runs. */
    public static final long RENEW_DRAFT_MILLIS = 60_000;

    /** Of each kind, so that a sweep of good jobs cannot push out a failure. */
    private static final int MOST_FILES = 500;

    private static final int MOST_RUNS_OF_A_KIND = 50;
    private static final int MOST_FILE_BYTES = 16 << 20;
    private static final long HOUR_MILLIS = 3_600_000;

    private record RunId(String commandId, String job, long number) {
        RunId(SavedFile file, PastRun run) {
            this(file.commandId(), run.job(), run.number());
        }
    }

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
        }
        create();
        Kind kind = runs.stream().anyMatch(PastRun::hadTrouble) ? Kind.TROUBLED : Kind.QUIET;
        Path file = SavedFile.of(path, nowMillis, commandId, null, kind).path();
        try (FileChannel out = PrivateFiles.open(file, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE)) {
            write(runs, out);
        } catch (FileAlreadyExistsException savedByAnotherNode) {
            return;
        } catch (IOException e) {
            if (file.toFile().length() == 0) {
                Files.deleteIfExists(file);
            }
            throw e;
        }
        dropOldest(nowMillis);
    }

    /** For a command that was lost. Its job's other nodes may share the folder, so they all choose one name for the file. */
    public void saveInPlaceOf(String commandId, List<PastRun> runs, long nowMillis) throws IOException {
        save(runs, commandId, nowMillis - nowMillis % HOUR_MILLIS);
    }

    /**
     * Replaces this process's draft, which is all that is left if it is killed or the power fails. Returns the file, for
     * the caller to delete when it calls {@link #save}.
     */
    public Path saveDraft(List<PastRun> runs, String commandId, long startedAtMillis) throws IOException {
        create();
        Writer self = Writer.self();
        Path next = SavedFile.of(path, startedAtMillis, commandId, self, Kind.PARTIAL)
                .path();
        Path draft =
                SavedFile.of(path, startedAtMillis, commandId, self, Kind.DRAFT).path();
        if (!Files.exists(draft)) {
            dropOldest(startedAtMillis);
        }
        try (FileChannel out = PrivateFiles.open(
                next, StandardOpenOption.CREATE, StandardOpenOption.TRUNCATE_EXISTING, StandardOpenOption.WRITE)) {
            write(runs, out);
            out.force(false);
            return Files.move(next, draft, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(next);
        }
    }

    /** The runs of commands that are over. A file that cannot be read is left out, and the warning is told why. */
    public List<PastRun> read(long nowMillis, Consumer<String> warning) {
        List<SavedFile> files;
        try {
            files = Files.isDirectory(path) ? files() : List.of();
        } catch (IOException e) {
            warning.accept("cannot read " + path + ": " + reason(e));
            return List.of();
        }
        List<PastRun> runs = new ArrayList<>();
        Map<RunId, Integer> indexes = new HashMap<>();
        for (SavedFile file : files) {
            if (file.kind() == Kind.QUIET || file.kind() == Kind.TROUBLED) {
                for (PastRun run : runsIn(file, warning)) {
                    indexes.put(new RunId(file, run), runs.size());
                    runs.add(run);
                }
            }
        }
        for (SavedFile file : files) {
            if (file.kind() == Kind.DRAFT && !file.isInUse(nowMillis)) {
                for (PastRun run : runsIn(file, warning)) {
                    // Another node of the job may have seen how it ended.
                    Integer index = indexes.get(new RunId(file, run));
                    if (index == null) {
                        runs.add(run);
                    } else {
                        runs.set(index, runs.get(index).withEvidenceOf(run));
                    }
                }
            }
        }
        return runs;
    }

    /** Java gives only the path for the commonest errors. */
    public static String reason(IOException e) {
        return e instanceof AccessDeniedException
                ? "permission denied"
                : e instanceof FileAlreadyExistsException ? "it is not a folder" : String.valueOf(e.getMessage());
    }

    private void create() throws IOException {
        if (!isChosen) {
            requireOwn();
        }
        Files.createDirectories(
                path, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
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

    private static void write(List<PastRun> runs, FileChannel file) throws IOException {
        ByteArrayOutputStream lines = new ByteArrayOutputStream();
        newestOfEachKind(runs).forEach(run -> lines.writeBytes(HistoryLines.write(run)));
        lines.writeTo(Channels.newOutputStream(file));
    }

    private static List<PastRun> runsIn(SavedFile file, Consumer<String> warning) {
        History its = new History();
        try (InputStream in = Files.newInputStream(file.path())) {
            HistoryLines.read(new String(in.readNBytes(MOST_FILE_BYTES), StandardCharsets.UTF_8), its);
        } catch (NoSuchFileException droppedJustNow) {
            return List.of();
        } catch (IOException e) {
            warning.accept("skipped " + file.path() + ": " + reason(e));
        }
        return its.after(Long.MIN_VALUE);
    }

    private static Stream<PastRun> newestOfEachKind(List<PastRun> runs) {
        return runs.stream().collect(Collectors.partitioningBy(PastRun::hadTrouble)).values().stream()
                .flatMap(those -> those.stream().skip(Math.max(0, those.size() - MOST_RUNS_OF_A_KIND)))
                .sorted(Comparator.comparingLong(PastRun::id));
    }

    private void dropOldest(long nowMillis) throws IOException {
        for (List<SavedFile> those : files().stream()
                .filter(file -> !file.isInUse(nowMillis))
                .collect(Collectors.groupingBy(SavedFile::kind))
                .values()) {
            for (SavedFile old : those.subList(0, Math.max(0, those.size() - MOST_FILES))) {
                Files.deleteIfExists(old.path());
            }
        }
    }

    /** Only Muster's own, oldest first. */
    private List<SavedFile> files() throws IOException {
        try (Stream<Path> all = Files.list(path)) {
            return all.sorted().flatMap(file -> SavedFile.at(file).stream()).toList();
        }
    }
}
