package dev.muster.internal.agent;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HookFilesTest {
    private static final Path SOURCE = Path.of("src/main/resources/dev/muster/internal/agent/hook");

    @Test
    void everyFileIsUnpackedAndTogetherTheyAreShortEnoughToRead(@TempDir Path folder) throws IOException {
        HookFiles.unpack(folder);

        int lines = 0;
        try (Stream<Path> files = Files.walk(SOURCE)) {
            for (Path file :
                    files.filter(path -> path.toString().endsWith(".py")).toList()) {
                assertThat(folder.resolve(SOURCE.relativize(file))).hasSameBinaryContentAs(file);
                lines += Files.readAllLines(file).size();
            }
        }
        assertThat(lines).isBetween(1, 999);
    }
}
