package dev.muster.it.cluster;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/** The files in a member's data folder that faults wait for or tear. */
record FolderFiles(Path folder) {
    private static final int PAGE_BYTES = 4096;

    boolean isWritingASnapshot() {
        return Files.exists(group().resolve("sm/unfinished"));
    }

    /** The first entry that the log still has. */
    long firstIndex() {
        return list(group().resolve("current")).stream()
                .map(file -> file.getFileName().toString())
                .filter(name -> name.startsWith("log_"))
                .mapToLong(name -> Long.parseLong(name.replaceAll("^\\D+|-.*", "")))
                .min()
                .orElse(-1);
    }

    /** The files of snapshots that have not arrived whole. */
    List<Path> arriving() {
        return list(group().resolve("tmp")).stream()
                .flatMap(transfer -> list(transfer).stream())
                .toList();
    }

    /**
     * Leaves what a power cut would of one more write to the log: each of its pages is there or not, by chance. Call it
     * while the member is down.
     */
    void tearNextWrite(Random chance) throws IOException {
        for (Path segment : list(group().resolve("current"))) {
            if (segment.getFileName().toString().startsWith("log_inprogress")) {
                tear(segment, chance);
            }
        }
    }

    private static void tear(Path segment, Random chance) throws IOException {
        long start = endOfEntries(Files.readAllBytes(segment));
        byte[] entry = new byte[PAGE_BYTES + chance.nextInt(8 * PAGE_BYTES)];
        chance.nextBytes(entry);
        try (FileChannel file = FileChannel.open(segment, StandardOpenOption.WRITE)) {
            for (int from = 0; from < entry.length; ) {
                int length = (int) Math.min(entry.length - from, PAGE_BYTES - (start + from) % PAGE_BYTES);
                if (chance.nextBoolean() || from + length == entry.length) {
                    file.write(ByteBuffer.wrap(entry, from, length), start + from);
                }
                from += length;
            }
        }
    }

    /** After a header of eight bytes, each entry is its length, its bytes and four of checksum. Zeros follow the last. */
    private static int endOfEntries(byte[] segment) {
        int at = Long.BYTES;
        while (at < segment.length && segment[at] != 0) {
            int length = 0;
            int shift = 0;
            do {
                length |= (segment[at] & 0x7F) << shift;
                shift += 7;
            } while (segment[at++] < 0);
            at += length + Integer.BYTES;
        }
        return at;
    }

    private Path group() {
        return list(folder.resolve("raft")).get(0);
    }

    private static List<Path> list(Path folder) {
        String[] names = folder.toFile().list();
        return names == null ? List.of() : Stream.of(names).map(folder::resolve).toList();
    }
}
