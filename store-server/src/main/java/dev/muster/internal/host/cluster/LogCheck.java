package dev.muster.internal.host.cluster;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.ReplicaException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.ratis.proto.RaftProtos;
import org.apache.ratis.protocol.exceptions.ChecksumException;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.raftlog.segmented.LogSegment;
import org.apache.ratis.server.raftlog.segmented.LogSegmentPath;
import org.apache.ratis.statemachine.impl.SimpleStateMachineStorage;
import org.apache.ratis.thirdparty.com.google.protobuf.CodedInputStream;
import org.apache.ratis.util.MD5FileUtil;
import org.jspecify.annotations.Nullable;

/** Reads all of Ratis's files before Ratis does, as it would drop a segment that it finds empty, or start without a lost one. */
final class LogCheck {
    private static final Pattern SEGMENT = Pattern.compile("log_(?:inprogress_(\\d{1,18})|(\\d{1,18})-(\\d{1,18}))");

    /** @param last negative for the segment that was being written */
    private record Segment(Path file, long first, long last) {}

    private final Path group;
    private long lastIndex = -1;
    private @Nullable Path tornFile;
    private long tornAt;

    private LogCheck(Path group) {
        this.group = group;
    }

    /**
     * If all is well, it cuts off an entry that a crash left half written. No such entry was ever acknowledged.
     *
     * @param applied an entry that the folder is known to have had, or -1
     */
    static void verify(Path group, long applied) throws IOException {
        LogCheck check = new LogCheck(group);
        check.readSnapshot();
        boolean hasSnapshot = check.lastIndex >= 0;
        for (Segment segment : check.segments()) {
            check.read(segment);
        }
        if (check.lastIndex < applied) {
            throw damaged("its log ends at entry " + check.lastIndex + ", and had reached " + applied);
        } else if (check.lastIndex >= 0) {
            check.readMetadata(hasSnapshot);
        }
        if (check.tornFile != null && check.tornAt == 0) {
            // It had only just been made, and Ratis cannot read an empty file.
            Files.delete(check.tornFile);
        } else if (check.tornFile != null) {
            try (FileChannel file = FileChannel.open(check.tornFile, StandardOpenOption.WRITE)) {
                file.truncate(check.tornAt);
            }
        }
    }

    static IOException damaged(String how) {
        return new IOException("it is damaged: " + how + ". Nothing was changed. Start with an empty folder;"
                + " in a cluster, follow that with `muster cluster replace`");
    }

    private void readSnapshot() throws IOException {
        Path newest = null;
        for (Path file : filesIn("sm")) {
            Matcher name = SimpleStateMachineStorage.SNAPSHOT_REGEX.matcher(
                    file.getFileName().toString());
            if (name.matches() && Long.parseLong(name.group(2)) > lastIndex) {
                newest = file;
                lastIndex = Long.parseLong(name.group(2));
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

    private List<Segment> segments() throws IOException {
        List<Segment> segments = new ArrayList<>();
        for (Path file : filesIn("current")) {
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

    private void read(Segment segment) throws IOException {
        if (segment.first > lastIndex + 1) {
            throw damaged("entries " + (lastIndex + 1) + " to " + (segment.first - 1) + " of its log are missing");
        }
        if (segment.last < 0 && Files.size(segment.file) == 0) {
            tornFile = segment.file;
            return;
        }
        AtomicLong reached = new AtomicLong(segment.first - 1);
        try {
            LogSegment.readSegmentFile(
                    segment.file.toFile(),
                    LogSegmentPath.matchLogSegment(segment.file).getStartEnd(),
                    RaftTuning.MOST_ENTRY_SIZE,
                    RaftServerConfigKeys.Log.CorruptionPolicy.EXCEPTION,
                    null,
                    entry -> {
                        LogApplier.requireKnownRules(entry);
                        reached.set(entry.getIndex());
                    });
        } catch (ReplicaException e) {
            throw new IOException(e.getMessage(), e);
        } catch (IOException | RuntimeException e) {
            if (segment.last >= 0 || !(e instanceof ChecksumException bad) || !isTorn(segment.file, bad.getPos())) {
                throw damaged(segment.file.getFileName() + " cannot be read after entry " + reached.get());
            }
            tornFile = segment.file;
            tornAt = bad.getPos();
        }
        if (reached.get() < segment.last) {
            throw damaged(segment.file.getFileName() + " ends at entry " + reached.get());
        }
        lastIndex = Math.max(lastIndex, reached.get());
    }

    /** Ratis fills a segment with zeros ahead of its writes. So a torn entry ends in zeros, and only zeros follow. */
    private static boolean isTorn(Path file, long position) throws IOException {
        byte[] bytes = Files.readAllBytes(file);
        CodedInputStream entry = CodedInputStream.newInstance(bytes, (int) position, bytes.length - (int) position);
        int lastByte = entry.readRawVarint32() + (int) position + entry.getTotalBytesRead() + Integer.BYTES - 1;
        return IntStream.range(lastByte, bytes.length).allMatch(at -> bytes[at] == 0);
    }

    /** With no vote on record a member could vote twice, and with no members it could lead alone. */
    private void readMetadata(boolean hasSnapshot) throws IOException {
        Path vote = group.resolve("current/raft-meta");
        Path members = group.resolve("current/raft-meta.conf");
        if (!Files.exists(vote)
                || !Pattern.compile("(?m)^term=\\d+$")
                        .matcher(Files.readString(vote, StandardCharsets.ISO_8859_1))
                        .find()) {
            throw damaged("raft-meta cannot be read");
        }
        try {
            if ((hasSnapshot || Files.exists(members))
                    && !RaftProtos.LogEntryProto.parseFrom(Files.readAllBytes(members))
                            .hasConfigurationEntry()) {
                throw new IOException();
            }
        } catch (IOException e) {
            throw damaged("raft-meta.conf cannot be read");
        }
    }

    private List<Path> filesIn(String folder) throws IOException {
        if (!Files.isDirectory(group.resolve(folder))) {
            return List.of();
        }
        try (Stream<Path> files = Files.list(group.resolve(folder))) {
            return files.toList();
        }
    }
}
