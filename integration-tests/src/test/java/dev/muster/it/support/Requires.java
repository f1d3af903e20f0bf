package dev.muster.it.support;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;
import org.junit.jupiter.api.Assumptions;

/** What a test needs from the machine. A lack skips the test with its reason, but fails it under {@code CI=true}. */
public final class Requires {
    private Requires() {}

    public static void that(boolean met, String what) {
        if (met) {
            return;
        }
        String reason = "this test needs " + what;
        if ("true".equals(System.getenv("CI"))) {
            throw new AssertionError(reason + ", and CI skips nothing");
        }
        System.err.println("Skipped: " + reason);
        Assumptions.abort(reason);
    }

    /** The program's full path. */
    public static Path program(String name) {
        // A normal user's PATH often lacks the folders of ip and nft.
        String folders = System.getenv("PATH") + ":/usr/sbin:/sbin";
        Optional<Path> found = Arrays.stream(folders.split(File.pathSeparator))
                .map(folder -> Path.of(folder, name))
                .filter(path -> Files.isRegularFile(path) && Files.isExecutable(path))
                .findFirst();
        that(found.isPresent(), name + " on the PATH");
        return found.orElseThrow();
    }

    public static boolean isRoot() {
        return Io.unchecked(() -> Files.getAttribute(Path.of("/proc/self"), "unix:uid"))
                .equals(0);
    }

    public static void root() {
        that(isRoot(), "to run as root");
    }
}
