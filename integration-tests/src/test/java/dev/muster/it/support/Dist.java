package dev.muster.it.support;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import java.util.stream.Stream;

/** What scripts/dist makes of the jar under test. The first class to ask builds it, for every JVM of the run. */
public final class Dist {
    private static final Path FOLDER = Project.ROOT.resolve("integration-tests/target/dist");

    private Dist() {}

    /** The one file whose name ends so. */
    public static Path file(String ending) {
        return Io.unchecked(() -> {
            build();
            return find(ending);
        });
    }

    /** The archive, unpacked. Tests must not change it. */
    public static Path prefix() {
        return file("unpacked");
    }

    public static Path jdk25() throws IOException {
        Path usual = Path.of("/usr/lib/jvm");
        try (Stream<Path> installed = Files.isDirectory(usual) ? Files.list(usual) : Stream.empty()) {
            Optional<Path> found = Stream.concat(Stream.of(Path.of(System.getProperty("java.home"))), installed)
                    .filter(Dist::isJdk25)
                    .findFirst();
            Requires.that(found.isPresent(), "JDK 25, in JAVA_HOME or under /usr/lib/jvm");
            return found.orElseThrow().toRealPath();
        }
    }

    private static boolean isJdk25(Path home) {
        try {
            return Files.exists(home.resolve("bin/jlink"))
                    && Files.readString(home.resolve("release")).contains("JAVA_VERSION=\"25");
        } catch (IOException notAJdk) {
            return false;
        }
    }

    private static synchronized void build() throws IOException {
        Path marker = FOLDER.resolve("built-" + System.getProperty("run.id"));
        Path lock = FOLDER.resolveSibling("dist.lock");
        try (FileChannel channel = FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
                Lab lab = new Lab("dist")) {
            channel.lock();
            if (!Files.exists(marker)) {
                jdk25();
                lab.command("rm", "-rf", FOLDER).output();
                lab.command(Project.ROOT.resolve("scripts/dist"), "--out", FOLDER)
                        .env("JAVA_HOME", System.getProperty("java.home"))
                        .output();
                Path unpacked = Files.createDirectory(FOLDER.resolve("unpacked"));
                lab.command("tar", "-xf", find(".tar.gz"), "--strip-components=1", "-C", unpacked)
                        .output();
                Files.createFile(marker);
            }
        }
    }

    private static Path find(String ending) throws IOException {
        try (Stream<Path> files = Files.list(FOLDER)) {
            return files.filter(file -> file.toString().endsWith(ending))
                    .findFirst()
                    .orElseThrow();
        }
    }
}
