package dev.muster.it.install;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The launcher builds when the sources differ from the jar's, whatever the files' times. */
@Slow
class CopiedCheckoutIT {
    private static final String JAR = "store-server/target/muster.jar";

    @RegisterExtension
    final Lab lab = new Lab();

    private Path copy;
    private Command version;

    @BeforeEach
    void copyABuiltCheckout() throws IOException {
        copy = lab.scratch();
        List<String> sources = List.of(
                "pom.xml", "protocol/pom.xml", "protocol/src/main", "store-server/pom.xml", "store-server/src/main");
        lab.command(
                        "cp",
                        "-r",
                        "--parents",
                        JAR,
                        "store-server/target/built-from",
                        "store-server/jvm.options",
                        "muster",
                        sources,
                        copy)
                .in(Project.ROOT)
                .output();
        Path maven = Files.writeString(copy.resolve("mvn"), "#!/bin/sh\necho Maven was called\nexit 1\n");
        Files.setPosixFilePermissions(maven, PosixFilePermissions.fromString("rwx------"));
        version = lab.command(copy.resolve("muster"), "--version").env("PATH", copy + ":" + System.getenv("PATH"));
    }

    @Test
    void aJarThatIsOlderThanTheSameSourcesIsRun() throws IOException {
        Files.setLastModifiedTime(copy.resolve(JAR), FileTime.fromMillis(0));

        assertThat(version.run().output()).matches("muster \\S+\n");
    }

    @Test
    void aJarThatIsNewerThanAChangedSourceIsBuiltAgain() throws IOException {
        Path source = Files.writeString(copy.resolve("protocol/pom.xml"), "\n", StandardOpenOption.APPEND);
        Files.setLastModifiedTime(source, FileTime.fromMillis(0));

        assertThat(version.run().stderr()).contains("Maven was called");
    }

    @Test
    void aNewSourceIsBuilt() throws IOException {
        Files.createFile(copy.resolve("store-server/src/main/java/New.java"));

        assertThat(version.run().stderr()).contains("Maven was called");
    }
}
