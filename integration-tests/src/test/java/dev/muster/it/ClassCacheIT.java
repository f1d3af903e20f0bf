package dev.muster.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The launcher's class cache, in a copy of a built checkout. Whatever state it is in, a start prints nothing of it. */
@Slow
class ClassCacheIT {
    private static final String JAR = "store-server/target/muster.jar";

    @RegisterExtension
    final Lab lab = new Lab();

    private Path root;
    private Path caches;

    @BeforeEach
    void copyTheCheckout() throws IOException {
        root = lab.directory().resolve("a checkout");
        caches = root.resolve("store-server/target/class-cache");
        for (String folder : List.of("protocol/src/main", "store-server/src/main", "store-server/target")) {
            Files.createDirectories(root.resolve(folder));
        }
        for (String file : List.of(
                "muster", "pom.xml", "protocol/pom.xml", "store-server/pom.xml", "store-server/jvm.options", JAR)) {
            Files.copy(Project.ROOT.resolve(file), root.resolve(file), StandardCopyOption.COPY_ATTRIBUTES);
        }
        touch(root.resolve(JAR));
    }

    @Test
    void isBuiltOnceAndAgainWhenCutShortOrStale() throws IOException {
        assertThat(startsWithCache()).isTrue();
        Path classes = classes();
        FileTime built = Files.getLastModifiedTime(classes);

        assertThat(startsWithCache()).isTrue();
        assertThat(Files.getLastModifiedTime(classes)).isEqualTo(built);

        byte[] whole = Files.readAllBytes(classes);
        Files.delete(classes);
        Files.write(classes, Arrays.copyOf(whole, whole.length / 2));
        assertThat(startsWithCache()).isTrue();
        assertThat(Files.size(classes)).isGreaterThan(whole.length / 2);

        // A cache that Java rejects, and that the launcher cannot tell from a good one.
        long size = Files.size(classes);
        Files.delete(classes);
        Files.write(classes, new byte[(int) size]);
        assertThat(startsWithCache()).isFalse();

        touch(root.resolve(JAR));
        assertThat(startsWithCache()).isTrue();
        // It is tens of megabytes, and this folder is kept.
        Files.delete(classes);
    }

    @Test
    void isDoneWithoutWhereItCannotBeWritten() throws IOException {
        // Permissions would not stop root.
        Files.createFile(caches);

        assertThat(startsWithCache()).isFalse();
    }

    @Test
    void isNotBuiltForACommandThatEndsAtOnce() {
        assertThat(lab.command(root.resolve("muster"), "--version").run().output())
                .matches("muster \\S+\n");
        assertThat(caches).doesNotExist();
    }

    private boolean startsWithCache() throws IOException {
        try (MusterProcess muster =
                        lab.muster().launcher(root.resolve("muster")).start();
                StoreClient client = muster.client()) {
            assertThat(client.add("/n", 1)).isEqualTo(1);
            assertThat(muster.log().lines())
                    .allMatch(line -> line.matches("(#|export|\\S+ INFO|NOTE: Picked up JDK_JAVA_OPTIONS:) .*"));
            return Files.readString(Path.of("/proc/" + muster.pid() + "/maps")).contains(caches.toString());
        }
    }

    private Path classes() throws IOException {
        try (Stream<Path> folders = Files.list(caches)) {
            return folders.findFirst().orElseThrow().resolve("classes");
        }
    }

    private static void touch(Path file) throws IOException {
        Files.setLastModifiedTime(file, FileTime.from(Instant.now()));
    }
}
