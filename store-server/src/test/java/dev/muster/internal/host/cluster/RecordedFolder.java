package dev.muster.internal.host.cluster;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** A copy of a data folder that a release has left. Its ORIGIN.txt says what is in it. */
final class RecordedFolder {
    private RecordedFolder() {}

    static Path copyInto(Path parent) throws IOException {
        Path source = Path.of("src/test/resources/data-folder/format-1");
        Path copy = parent.resolve("data");
        try (Stream<Path> files = Files.walk(source)) {
            for (Path file : files.toList()) {
                Files.copy(file, copy.resolve(source.relativize(file)));
            }
        }
        return copy;
    }

    static ClusterSettings alone(Path folder) {
        return new ClusterSettings(folder, null, null, List.of(), null, Duration.ofHours(1));
    }
}
