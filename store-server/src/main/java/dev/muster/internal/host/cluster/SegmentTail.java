package dev.muster.internal.host.cluster;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.apache.ratis.proto.RaftProtos;
import org.apache.ratis.thirdparty.com.google.protobuf.CodedInputStream;
import org.apache.ratis.thirdparty.com.google.protobuf.CodedOutputStream;

/** Tells a write that a power cut has torn from damage to entries that were acknowledged, in the log's last segment. */
final class SegmentTail {
    /** A disk writes this much whole or not at all, in any order. */
    private static final int SECTOR_BYTES = 512;

    private final byte[] bytes;
    private final int start;

    /** @param start where the last readable entry ends */
    SegmentTail(Path segment, long start) throws IOException {
        this.bytes = Files.readAllBytes(segment);
        this.start = (int) Math.min(start, bytes.length);
    }

    /** An entry's length, its bytes and its checksum. */
    static long sizeOf(RaftProtos.LogEntryProto entry) {
        return (long) CodedOutputStream.computeMessageSizeNoTag(entry) + Integer.BYTES;
    }

    /** Ratis fills a segment with zeros ahead of its writes. */
    boolean isBlank() {
        return IntStream.range(start, bytes.length).allMatch(at -> bytes[at] == 0);
    }

    /**
     * One write may hold several entries, so whole ones may follow a torn one. But then the torn one has a sector that was
     * never written, or not to its end.
     */
    boolean isTorn() {
        int end = endOfEntryAt(start);
        if (end < 0 || !isWholeEntryAt(end)) {
            return true;
        }
        for (int sectorEnd = (start / SECTOR_BYTES + 1) * SECTOR_BYTES; sectorEnd <= end; sectorEnd += SECTOR_BYTES) {
            if (bytes[sectorEnd - 1] == 0) {
                return true;
            }
        }
        return false;
    }

    private boolean isWholeEntryAt(int position) {
        int checksumAt = endOfEntryAt(position) - Integer.BYTES;
        if (checksumAt < 0) {
            return false;
        }
        CRC32C checksum = new CRC32C();
        checksum.update(bytes, position, checksumAt - position);
        return (int) checksum.getValue() == ByteBuffer.wrap(bytes).getInt(checksumAt);
    }

    /** Negative if no entry's length is there. */
    private int endOfEntryAt(int position) {
        try {
            CodedInputStream entry = CodedInputStream.newInstance(bytes, position, bytes.length - position);
            long length = entry.readRawVarint32();
            long end = position + length + entry.getTotalBytesRead() + Integer.BYTES;
            return length > 0 && end <= bytes.length ? (int) end : -1;
        } catch (IOException noLength) {
            return -1;
        }
    }
}
