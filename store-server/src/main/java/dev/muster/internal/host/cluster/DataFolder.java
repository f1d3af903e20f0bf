package dev.muster.internal.host.cluster;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.net.transport.PeerAddress;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.ratis.thirdparty.com.google.common.base.Throwables;
import org.apache.ratis.util.AtomicFileOutputStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The {@code --data-dir}: private, locked by one process, and checked before anything in it is written. */
final class DataFolder {
    static final String FULL = "its disk is full, with under " + (DiskRoom.SPARE_BYTES >> 20)
            + " MiB free, so this server waits until there is room";

    private static final String MANIFEST = "member.json";
    private static final String UNFINISHED_MANIFEST = MANIFEST + AtomicFileOutputStream.TMP_EXTENSION;
    private static final String LOCK = "lock";
    private static final String RAFT = "raft";
    private static final int MOST_MANIFEST_BYTES = 64 * 1024;

    private final Path root;

    /** The lock lasts for as long as this is open and reachable. */
    private final FileChannel lock;

    private volatile @Nullable Manifest manifest;
    private volatile DiskRoom room = new DiskRoom(0);

    private DataFolder(Path root, FileChannel lock) {
        this.root = root;
        this.lock = lock;
    }

    /** The exception's message is fit for the user. */
    static DataFolder open(ClusterSettings settings) throws IOException {
        Path root = settings.dataDir().toAbsolutePath();
        try {
            if (Files.exists(root) && !Files.isDirectory(root)) {
                throw new IOException("it is a file, not a folder");
            } else if (!Files.exists(root)) {
                Files.createDirectories(root);
            }
            // Check the owner first, so that no lock file is left in a folder that is not this member's.
            requireOwn(readManifest(root), settings.self());
            DataFolder folder = new DataFolder(
                    root, FileChannel.open(root.resolve(LOCK), StandardOpenOption.CREATE, StandardOpenOption.WRITE));
            folder.take();
            return folder;
        } catch (AccessDeniedException e) {
            throw unusable(root, "this user may not use " + e.getFile());
        } catch (IOException e) {
            throw unusable(root, String.valueOf(e.getMessage()));
        }
    }

    /** Null while the folder is empty. */
    @Nullable
    Manifest manifest() {
        return manifest;
    }

    Path raftFolder() {
        return root.resolve(RAFT);
    }

    long freeBytes() {
        return root.toFile().getUsableSpace();
    }

    boolean isFull() {
        return freeBytes() < DiskRoom.SPARE_BYTES;
    }

    /** As it was last measured. */
    DiskRoom room() {
        return room;
    }

    void measure() {
        // A file that is written or deleted meanwhile must not count both as held and as free.
        long freeBefore = freeBytes();
        room = new DiskRoom(Disk.sizeOf(root) + Math.min(freeBefore, freeBytes()));
    }

    /** Null unless the volume is too small for a server that may hold this much. */
    @Nullable
    String warningFor(long maxBytes) {
        return room.dataBytes() >= maxBytes
                ? null
                : "The volume of --data-dir has room for " + (room.dataBytes() >> 20)
                        + " MiB of the jobs' data, and --max-bytes is "
                        + (maxBytes >> 20) + " MiB. A job that writes more than fits is refused. Give the folder "
                        + (DiskRoom.volumeFor(maxBytes) >> 20) + " MiB, or lower --max-bytes.";
    }

    /** Call it once there is a manifest. */
    SnapshotFiles snapshots() {
        return new SnapshotFiles(groupFolder());
    }

    /** Ratis records a vote, and takes in a snapshot, by renaming, and does not make the new names last. */
    void forceNames() throws IOException {
        if (manifest != null) {
            copyMetadata();
            Disk.force(groupFolder());
            Disk.force(groupFolder().resolve("current"));
        }
    }

    /** Call it once there is a manifest. */
    synchronized void copyMetadata() throws IOException {
        new RaftMetadata(groupFolder()).copy();
    }

    private Path groupFolder() {
        return raftFolder().resolve(Objects.requireNonNull(manifest).group());
    }

    void write(Manifest next) throws IOException {
        Disk.replace(
                root.resolve(MANIFEST),
                (JsonMapper.shared().writeValueAsString(next) + "\n").getBytes(StandardCharsets.UTF_8));
        if (manifest == null) {
            // Without it, the log that follows would be nobody's.
            Disk.force(root);
        }
        manifest = next;
    }

    /** For a write that has failed. What was there before is whole. */
    String explain(Throwable failure) {
        Throwable cause = Throwables.getRootCause(failure);
        boolean isFull = String.valueOf(cause.getMessage()).contains("No space left") || isFull();
        return describe(
                root,
                isFull
                        ? "its disk is full. Make room and start again; nothing that was acknowledged is lost"
                        : cause.toString());
    }

    String describe(String trouble) {
        return describe(root, trouble);
    }

    private void take() throws IOException {
        try {
            if (lock.tryLock() == null) {
                throw new IOException("another Muster is using it");
            }
            Manifest found = readManifest(root);
            if (found != null) {
                LogCheck.verify(raftFolder().resolve(found.group()), found.applied());
            }
            if (isFull()) {
                throw new IOException("its disk is full: " + (freeBytes() >> 20) + " MiB are free, and "
                        + (DiskRoom.SPARE_BYTES >> 20) + " are needed");
            }
            measure();
            if (found == null && room.capacityBytes() < DiskRoom.LEAST_BYTES) {
                throw new IOException("its volume is too small: " + (freeBytes() >> 20) + " MiB are free, and "
                        + (DiskRoom.LEAST_BYTES >> 20) + " are needed");
            }
            // The folder holds the jobs' stored values, and whoever can change those can run code on the workers.
            Files.setPosixFilePermissions(root, PosixFilePermissions.fromString("rwx------"));
            manifest = found;
        } catch (IOException e) {
            lock.close();
            throw e;
        }
    }

    private static @Nullable Manifest readManifest(Path root) throws IOException {
        if (!Files.exists(root.resolve(MANIFEST))) {
            requireEmpty(root);
            return null;
        }
        try (InputStream in = Files.newInputStream(root.resolve(MANIFEST))) {
            JsonNode fields = JsonMapper.shared().readTree(in.readNBytes(MOST_MANIFEST_BYTES));
            int format = fields.path("format").asInt(0);
            if (format > Manifest.FORMAT) {
                throw new IOException(
                        "it has format " + format + ", from a newer Muster; this one reads " + Manifest.FORMAT);
            } else if (format < 1) {
                throw LogCheck.damaged(MANIFEST + " names no format");
            }
            return JsonMapper.shared().treeToValue(fields, Manifest.class);
        } catch (JacksonException e) {
            throw LogCheck.damaged(MANIFEST + " cannot be read");
        }
    }

    private static void requireEmpty(Path root) throws IOException {
        try (Stream<Path> files = Files.list(root)) {
            List<String> names = files.map(file -> file.getFileName().toString())
                    .filter(name ->
                            !List.of(LOCK, UNFINISHED_MANIFEST, "lost+found").contains(name))
                    .sorted()
                    .toList();
            if (names.equals(List.of(RAFT))) {
                throw LogCheck.damaged(MANIFEST + " is missing");
            } else if (!names.isEmpty()) {
                throw new IOException("it is not Muster's: it holds " + Text.printable(names.get(0))
                        + ". Name an empty or a new folder");
            }
        }
    }

    private static void requireOwn(@Nullable Manifest found, @Nullable PeerAddress self) throws IOException {
        if (found != null && !found.address().equals(self == null ? "" : self.toString())) {
            throw new IOException("it belongs to "
                    + (found.address().isEmpty()
                            ? "a server without --peers"
                            : "the cluster member at " + Text.printable(found.address()))
                    + ", and this is " + (self == null ? "a server without --peers" : "the member at " + self));
        }
    }

    private static IOException unusable(Path root, String why) {
        return new IOException(describe(root, why));
    }

    private static String describe(Path root, String trouble) {
        return "cannot use --data-dir " + root + ": " + trouble + ".";
    }
}
