package dev.muster.internal.host.cluster;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.ratis.util.AtomicFileOutputStream;

/** What Ratis leaves undone of making its files last through a power cut. */
final class Disk {
    private Disk() {}

    /** A file's content, or the names in a folder. */
    static void force(Path path) throws IOException {
        try (FileChannel channel = FileChannel.open(path)) {
            channel.force(true);
        }
    }

    /** All that is in the folder, and the folder itself. What vanishes meanwhile is passed over. */
    static void forceAll(Path folder) throws IOException {
        for (Path inside : list(folder)) {
            forceAll(inside);
        }
        try {
            force(folder);
        } catch (NoSuchFileException gone) {
            // Nobody needs it, then.
        }
    }

    /** If it fails, the file is as it was. */
    static void replace(Path file, byte[] content) throws IOException {
        AtomicFileOutputStream out = new AtomicFileOutputStream(file.toFile());
        try {
            out.write(content);
        } catch (IOException e) {
            // Closing it would put what was written in the file's place.
            out.abort();
            throw e;
        }
        out.close();
    }

    static long sizeOf(Path path) {
        return path.toFile().length()
                + list(path).stream().mapToLong(Disk::sizeOf).sum();
    }

    /** Empty for anything but a folder. */
    static List<Path> list(Path folder) {
        String[] names = folder.toFile().list();
        return names == null
                ? List.of()
                : Arrays.stream(names).sorted().map(folder::resolve).toList();
    }
}
