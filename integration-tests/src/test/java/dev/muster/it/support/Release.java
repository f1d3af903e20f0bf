package dev.muster.it.support;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;

/** A released commit of Muster, built from this repository's history. */
public record Release(String commit) {
    /** Add each release here. */
    private static final List<String> COMMITS = List.of("0a82d99");

    public static List<Release> all() {
        return COMMITS.stream().map(Release::new).toList();
    }

    /** Builds it, unless an earlier run has. */
    public Path jar() {
        Path jar = Project.CACHE.resolve("releases").resolve(commit + ".jar");
        if (Files.exists(jar)) {
            return jar;
        }
        try (Lab lab = new Lab("release")) {
            Command.Result found = lab.command(Requires.program("git"), "cat-file", "-e", commit)
                    .in(Project.ROOT)
                    .run();
            Requires.that(found.status() == 0, "a clone with commit " + commit + " in its history");
            Path source = lab.scratch();
            Path tar = source.resolve("source.tar");
            lab.command("git", "archive", "-o", tar, commit).in(Project.ROOT).output();
            lab.command("tar", "-xf", tar).in(source).output();
            lab.command(System.getProperty("maven.home") + "/bin/mvn", "-B", "-q", "-Dquick", "-Dmaven.test.skip")
                    .args("-Dmaven.repo.local=" + System.getProperty("maven.repository"))
                    .args("-pl", "store-server", "-am", "package")
                    .env("JAVA_HOME", System.getProperty("java.home"))
                    .in(source)
                    .output();
            return Io.unchecked(() -> {
                // Another run must never find half a jar.
                Path copy = Files.createTempFile(Files.createDirectories(jar.getParent()), commit, null);
                Files.copy(source.resolve("store-server/target/muster.jar"), copy, StandardCopyOption.REPLACE_EXISTING);
                return Files.move(copy, jar, StandardCopyOption.ATOMIC_MOVE);
            });
        }
    }

    @Override
    public String toString() {
        return commit;
    }
}
