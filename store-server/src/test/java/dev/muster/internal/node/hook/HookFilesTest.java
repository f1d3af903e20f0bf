package dev.muster.internal.node.hook;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HookFilesTest {
    private static final Path SOURCE = Path.of("src/main/python");

    @Test
    void everyFileIsUnpacked(@TempDir Path folder) throws IOException {
        HookFiles.unpack(folder);

        assertIsWhole(folder);
    }

    @Test
    void onlyWhatIsMissingIsRestored(@TempDir Path folder) throws IOException {
        HookFiles.unpack(folder);
        Path kept = folder.resolve("_muster_hook/agent.py");
        Object inode = Files.getAttribute(kept, "unix:ino");
        Files.delete(folder.resolve("sitecustomize.py"));
        Path probes = folder.resolve("_muster_hook/probes");
        for (Path file : filesIn(probes)) {
            Files.delete(probes.resolve(file));
        }
        Files.delete(probes);

        HookFiles.unpack(folder);

        assertIsWhole(folder);
        assertThat(Files.getAttribute(kept, "unix:ino")).isEqualTo(inode);
    }

    @Test
    void aFolderThatHasGoneComesBackForItsOwnerAlone(@TempDir Path parent) throws IOException {
        Path folder = parent.resolve("gone");

        HookFiles.unpack(folder);

        assertIsWhole(folder);
        assertThat(Files.getPosixFilePermissions(folder)).isEqualTo(PosixFilePermissions.fromString("rwx------"));
    }

    private static void assertIsWhole(Path folder) throws IOException {
        List<Path> sources = filesIn(SOURCE).stream()
                .filter(file -> file.toString().endsWith(".py"))
                .toList();
        assertThat(filesIn(folder)).isNotEmpty().containsExactlyInAnyOrderElementsOf(sources);
        for (Path file : sources) {
            assertThat(folder.resolve(file)).hasSameBinaryContentAs(SOURCE.resolve(file));
        }
    }

    private static List<Path> filesIn(Path folder) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            return files.filter(Files::isRegularFile).map(folder::relativize).toList();
        }
    }
}
