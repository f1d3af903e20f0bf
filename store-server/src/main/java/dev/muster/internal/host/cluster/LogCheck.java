package dev.muster.internal.host.cluster;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.ReplicaException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.raftlog.segmented.LogSegment;
import org.apache.ratis.server.raftlog.segmented.LogSegmentPath;
import org.apache.ratis.server.raftlog.segmented.SegmentedRaftLogFormat;
import org.apache.ratis.statemachine.impl.SimpleStateMachineStorage;
import org.apache.ratis.util.FileUtils;
import org.apache.ratis.util.MD5FileUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads all of Ratis's files before Ratis does, as it would drop a segment that it finds empty, or start without a lost one. */
final class LogCheck {
    private static final Logger log = LoggerFactory.getLogger(LogCheck.class);
    private static final Pattern SEGMENT = Pattern.compile("log_(?:inprogress_(\\d{1,18})|(\\d{1,18})-(\\d{1,18}))");

    /** @param last negative for the segment that was being written */
    private record Segment(Path file, long first, long last) {}

    private interface Repair {
        void make() throws IOException;
    }

    private final Path group;
    private final List<Repair> repairs = new ArrayList<>();
    private long snapshotIndex = -1;
    private long lastIndex = -1;
    private long lastTerm;

    private LogCheck(Path group) {
        this.group = group;
    }

    /**
     * If all is well, it undoes what a crash or a power cut left half done. None of that was ever acknowledged.
     *
     * @param applied an entry that the folder is known to have had, or -1
     */
    static void verify(Path group, long applied) throws IOException {
        LogCheck check = new LogCheck(group);
        SnapshotFiles snapshots = new SnapshotFiles(group);
        RaftMetadata metadata = new RaftMetadata(group);
        check.readSnapshot(snapshots.lastWhole());
        check.readSegments();
        if (check.lastIndex < applied) {
            throw damaged("its log ends at entry " + check.lastIndex + ", and had reached " + applied);
        } else if (check.lastIndex >= 0 || metadata.hasVote()) {
            // A new member's first snapshot comes just before its first list of members.
            metadata.verify(check.snapshotIndex >= 0 && applied >= 0);
            check.repairs.add(() -> metadata.restore(check.lastTerm));
        } else {
            // Ratis was making the folder, and would refuse it if it is not empty.
            check.repairs.add(() -> FileUtils.deleteFully(group));
        }
        snapshots.tidy();
        for (Repair repair : check.repairs) {
            repair.make();
        }
    }

    static IOException damaged(String how) {
        return new IOException("it is damaged: " + how + ". Nothing was changed. Start with an empty folder;"
                + " in a cluster, follow that with `muster cluster replace`");
    }

    private void readSnapshot(Path folder) throws IOException {
        Path newest = null;
        for (Path file : Disk.list(folder)) {
            Matcher name = SimpleStateMachineStorage.SNAPSHOT_REGEX.matcher(
                    file.getFileName().toString());
            if (name.matches() && Long.parseLong(name.group(2)) > lastIndex) {
                newest = file;
                snapshotIndex = Long.parseLong(name.group(2));
                lastIndex = snapshotIndex;
                lastTerm = Long.parseLong(name.group(1));
            }
        }
        if (newest != null) {
            if (!matchesItsChecksum(newest.toFile())) {
                throw damaged(newest.getFileName() + " does not match its checksum");
            }
            try (InputStream in = Files.newInputStream(newest)) {
                Entry.requireKnownRules(new StateReader(in).number());
            } catch (ReplicaException e) {
                throw new IOException(e.getMessage(), e);
            }
        }
    }

    private static boolean matchesItsChecksum(File file) {
        try {
            return MD5FileUtil.computeMd5ForFile(file).equals(MD5FileUtil.readStoredMd5ForFile(file));
        } catch (IOException | IllegalArgumentException e) {
            return false;
        }
    }

    private List<Segment> segments() {
        List<Segment> segments = new ArrayList<>();
        for (Path file : Disk.list(group.resolve("current"))) {
            Matcher name = SEGMENT.matcher(file.getFileName().toString());
            if (name.matches()) {
                segments.add(
                        name.group(1) != null
                                ? new Segment(file, Long.parseLong(name.group(1)), -1)
                                : new Segment(file, Long.parseLong(name.group(2)), Long.parseLong(name.group(3))));
            }
        }
        segments.sort(Comparator.comparingLong(Segment::first));
        return segments;
    }

    private void readSegments() throws IOException {
        List<Segment> segments = segments();
        int needed = 0;
        for (int i = 1; i < segments.size(); i++) {
            Segment before = segments.get(i - 1);
            if (segments.get(i).first <= snapshotIndex + 1
                    && (before.last < 0 || before.last + 1 != segments.get(i).first)) {
                needed = i;
            }
        }
        // A purge that broke off may leave a gap among the segments that the snapshot replaces, which Ratis cannot
        // load.
        segments.subList(0, needed).forEach(purged -> repairs.add(() -> Files.delete(purged.file)));
        for (int i = needed; i < segments.size(); i++) {
            read(segments.get(i), i == segments.size() - 1);
        }
    }

    private void read(Segment segment, boolean isLast) throws IOException {
        if (segment.first > lastIndex + 1) {
            throw damaged("entries " + (lastIndex + 1) + " to " + (segment.first - 1) + " of its log are missing");
        }
        AtomicLong reached = new AtomicLong(segment.first - 1);
        AtomicLong readBytes = new AtomicLong(SegmentedRaftLogFormat.getHeaderLength());
        // Ratis's reader would delete a file that has no header yet.
        boolean isReadable = hasHeader(segment.file);
        try {
            if (isReadable) {
                LogSegment.readSegmentFile(
                        segment.file.toFile(),
                        LogSegmentPath.matchLogSegment(segment.file).getStartEnd(),
                        RaftTuning.MOST_ENTRY_SIZE,
                        RaftServerConfigKeys.Log.CorruptionPolicy.EXCEPTION,
                        null,
                        entry -> {
                            LogApplier.requireKnownRules(entry);
                            reached.set(entry.getIndex());
                            lastTerm = Math.max(lastTerm, entry.getTerm());
                            readBytes.addAndGet(SegmentTail.sizeOf(entry));
                        });
            }
        } catch (ReplicaException e) {
            throw new IOException(e.getMessage(), e);
        } catch (IOException | RuntimeException e) {
            isReadable = false;
        }
        String name = segment.file.getFileName().toString();
        SegmentTail tail = isLast ? new SegmentTail(segment.file, readBytes.get()) : null;
        if (!isReadable && (tail == null || segment.last >= 0 || !tail.isTorn())) {
            throw damaged(name + " cannot be read after entry " + reached.get());
        } else if (reached.get() < segment.last && (tail == null || Files.size(segment.file) != readBytes.get())) {
            throw damaged(name + " ends at entry " + reached.get());
        } else if (reached.get() < segment.first) {
            repairs.add(() -> Files.delete(segment.file));
        } else if (reached.get() < segment.last) {
            // A follower was cutting off entries that its new leader lacks, and had yet to rename the file.
            repairs.add(() -> Files.move(
                    segment.file, segment.file.resolveSibling("log_" + segment.first + "-" + reached.get())));
        } else if (tail != null && !tail.isBlank()) {
            repairs.add(() -> cut(segment.file, readBytes.get(), reached.get()));
        }
        lastIndex = Math.max(lastIndex, reached.get());
    }

    private static boolean hasHeader(Path segment) throws IOException {
        try (InputStream in = Files.newInputStream(segment)) {
            return ByteBuffer.wrap(in.readNBytes(SegmentedRaftLogFormat.getHeaderLength()))
                    .equals(SegmentedRaftLogFormat.getHeaderBytebuffer());
        }
    }

    private static void cut(Path segment, long length, long lastWhole) throws IOException {
        try (FileChannel file = FileChannel.open(segment, StandardOpenOption.WRITE)) {
            file.truncate(length).force(true);
        }
        log.info("--data-dir: dropped a write after entry {}, which a crash had left unfinished", lastWhole);
    }
}
