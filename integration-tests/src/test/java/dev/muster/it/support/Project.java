package dev.muster.it.support;

import java.nio.file.Path;

/** Where things are. Maven runs the tests in this module's folder. */
public final class Project {
    public static final Path ROOT = Path.of("..").toAbsolutePath().normalize();
    public static final Path JAR = ROOT.resolve("store-server/target/muster.jar");
    public static final Path LAUNCHER = ROOT.resolve("muster");
    public static final Path PYTHON = ROOT.resolve("integration-tests/src/test/python");
    /** Each test's process logs, kept for reading after a failure. */
    public static final Path LOGS = ROOT.resolve("integration-tests/target/it-logs");

    public static final Path JAVA = Path.of(System.getProperty("java.home"), "bin", "java");
    public static final Path CACHE = cacheHome().resolve("muster");

    private Project() {}

    private static Path cacheHome() {
        String configured = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
        String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
        return configured.isEmpty() ? Path.of(home, ".cache") : Path.of(configured);
    }
}
