package dev.muster.internal.explain.history;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Phrases;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermission;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Copies a history to a file, on a thread of its own, so that a full or hung disk holds up nothing else. */
public final class HistoryFile implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(HistoryFile.class);
    private static final long PERIOD_MILLIS = 250;
    private static final long CLOSE_WITHIN_SECONDS = 2;
    private static final long LEAST_BYTES_TO_COMPACT = 16 << 20;

    /** More than Muster ever leaves. */
    private static final long MOST_BYTES = 64 << 20;

    private final Path path;
    private final ScheduledExecutorService thread =
            Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("muster-history", true));

    /** Enough to tell whether somebody else has changed the file. */
    private record Stamp(@Nullable Object inode, long length, FileTime modified) {
        static Stamp of(Path path) throws IOException {
            BasicFileAttributes file = Files.readAttributes(path, BasicFileAttributes.class);
            return new Stamp(file.fileKey(), file.size(), file.lastModifiedTime());
        }
    }

    private volatile History history;
    private FileChannel channel;
    private @Nullable Stamp stamp;
    private long length;
    private long compactAtBytes = LEAST_BYTES_TO_COMPACT;
    private long savedId;
    private boolean endsMidLine;
    private boolean failing;
    private boolean isMerging;
    private boolean isClosed;

    private HistoryFile(Path path, History history) throws IOException {
        this.path = path;
        this.history = history;
        channel = load(history);
        savedId = history.lastId();
    }

    /** Reads the file into the history, and from then on saves what is added. The error's message is for the user. */
    public static HistoryFile open(Path path, History history) throws IOException {
        HistoryFile file = read(path, history);
        file.thread.scheduleWithFixedDelay(file::save, PERIOD_MILLIS, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
        return file;
    }

    /** As {@link #open}, but only {@link #save} and {@link #close} write. */
    static HistoryFile read(Path path, History history) throws IOException {
        try {
            if (Files.exists(path) && !Files.isRegularFile(path)) {
                throw new IOException("it is not a regular file");
            } else if (!Files.exists(path)) {
                // Only a file that exists has a real path, and a rewrite must not replace a link to it.
                PrivateFiles.open(path, StandardOpenOption.CREATE, StandardOpenOption.WRITE)
                        .close();
            }
            return new HistoryFile(path.toRealPath(), history);
        } catch (IOException e) {
            throw new IOException("cannot use --history-file " + Text.printable(path.toString()) + ": " + why(e), e);
        }
    }

    /**
     * For a server whose history is in its data folder. It adds the runs that only the file has, and from then on the file
     * is a copy of that history. Call it until it returns true.
     *
     * @param sink adds runs to that history, though perhaps not at once
     */
    public boolean mergeInto(History kept, HistorySink sink) {
        sink.file(isMerging ? List.of() : kept.lacksOf(history));
        isMerging = true;
        if (!sink.hasFiledAll()) {
            return false;
        }
        thread.execute(() -> {
            history = kept;
            // The runs have other ids there.
            savedId = Long.MIN_VALUE;
            compactAtBytes = 0;
        });
        return true;
    }

    @Override
    public void close() {
        CompletableFuture.runAsync(
                        () -> {
                            save();
                            isClosed = true;
                            closeQuietly(channel);
                        },
                        thread)
                .completeOnTimeout(null, CLOSE_WITHIN_SECONDS, TimeUnit.SECONDS)
                .join();
        thread.shutdown();
    }

    /** What cannot be written now stays in memory, and is tried again. */
    void save() {
        List<PastRun> unsaved = history.after(savedId);
        if (unsaved.isEmpty() || isClosed) {
            return;
        }
        try {
            Stamp found = Files.exists(path) ? Stamp.of(path) : null;
            // Log rotation removes or empties it.
            boolean isRotated = found == null || (found.length == 0 && !found.equals(stamp));
            if (!isRotated && !Objects.equals(found, stamp) && compactAtBytes > 0) {
                takeEdits();
            }
            if (isRotated || length >= compactAtBytes) {
                rewrite();
            } else {
                append(unsaved);
            }
            if (failing) {
                LOG.info("--history-file {} is being written again", path);
            }
            failing = false;
        } catch (IOException e) {
            if (!failing) {
                LOG.warn(
                        "cannot write --history-file {}: {}. Jobs go on, and their history stays in memory",
                        path,
                        why(e));
            }
            failing = true;
        }
    }

    /** Opens and locks whichever file has the name now, and reads its runs. */
    private FileChannel load(History into) throws IOException {
        FileChannel opened = PrivateFiles.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE);
        try {
            lock(opened);
            if (opened.size() > MOST_BYTES) {
                throw new IOException("it is too large to be Muster's history");
            }
            Stamp before = Stamp.of(path);
            // Through this channel, as closing any other descriptor of the file would drop the lock.
            byte[] bytes = Channels.newInputStream(opened).readAllBytes();
            int damaged = HistoryLines.read(new String(bytes, StandardCharsets.UTF_8), into);
            if (damaged > 0) {
                LOG.warn("--history-file {}: skipped {}", path, Phrases.count(damaged, "damaged line"));
            }
            stamp = before;
            length = bytes.length;
            endsMidLine = length > 0 && bytes[bytes.length - 1] != '\n';
            return opened;
        } catch (IOException e) {
            closeQuietly(opened);
            throw e;
        }
    }

    /** The history takes the edits too, or the next rewrite would bring back what somebody has scrubbed. */
    private void takeEdits() throws IOException {
        closeQuietly(channel);
        stamp = null;
        History edited = new History();
        channel = load(edited);
        history.replaceUpTo(savedId, edited.after(Long.MIN_VALUE));
    }

    private void append(List<PastRun> runs) throws IOException {
        try {
            // A write that failed may have left part of a line.
            channel.truncate(length).position(length);
            if (endsMidLine) {
                length += write(channel, new byte[] {'\n'});
                endsMidLine = false;
            }
            for (PastRun run : runs) {
                if (length < compactAtBytes) {
                    length += write(channel, HistoryLines.write(run));
                    savedId = run.id();
                }
            }
            channel.force(false);
        } finally {
            // With the old inode, so that a file which took the name meanwhile is noticed.
            Stamp now = Stamp.of(path);
            stamp = new Stamp(Objects.requireNonNull(stamp).inode, now.length, now.modified);
        }
    }

    /** The old file stays whole until the new one is. */
    private void rewrite() throws IOException {
        List<PastRun> runs = history.after(Long.MIN_VALUE);
        Path next = path.resolveSibling(path.getFileName() + ".new");
        Files.deleteIfExists(next);
        FileChannel fresh = PrivateFiles.open(next, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
        long bytes = 0;
        try {
            lock(fresh);
            if (Files.exists(path) && !Files.getPosixFilePermissions(path).contains(PosixFilePermission.OTHERS_READ)) {
                Files.setPosixFilePermissions(next, Files.getPosixFilePermissions(path));
            }
            for (PastRun run : runs) {
                bytes += write(fresh, HistoryLines.write(run));
            }
            fresh.force(false);
            Files.move(next, path, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException e) {
            closeQuietly(fresh);
            Files.deleteIfExists(next);
            throw e;
        }
        closeQuietly(channel);
        channel = fresh;
        stamp = Stamp.of(path);
        length = bytes;
        endsMidLine = false;
        compactAtBytes = Math.max(LEAST_BYTES_TO_COMPACT, bytes + LEAST_BYTES_TO_COMPACT / 2);
        savedId = runs.get(runs.size() - 1).id();
    }

    private static int write(FileChannel to, byte[] bytes) throws IOException {
        Channels.newOutputStream(to).write(bytes);
        return bytes.length;
    }

    private static void lock(FileChannel file) throws IOException {
        if (file.tryLock() == null) {
            throw new IOException("another Muster is using it");
        }
    }

    private static void closeQuietly(FileChannel file) {
        try {
            file.close();
        } catch (IOException e) {
            LOG.debug("The history file did not close cleanly", e);
        }
    }

    /** For these two, Java's message is only the file's name. */
    private static String why(IOException e) {
        return e instanceof NoSuchFileException
                ? "its folder does not exist"
                : e instanceof AccessDeniedException ? "permission denied" : String.valueOf(e.getMessage());
    }
}
