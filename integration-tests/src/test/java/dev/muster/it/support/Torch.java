package dev.muster.it.support;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** An installed release of PyTorch. {@code -Dtorch=1.9,2.14} chooses the releases under test. */
public record Torch(String version, Path python) {
    private static final Path ENVS = Project.CACHE.resolve("envs");

    /** The releases under test, oldest first. */
    public static List<Torch> matrix() {
        return Arrays.stream(System.getProperty("torch", "1.9,2.1,2.4,2.14").split(","))
                .map(Torch::installed)
                .sorted(Comparator.comparingInt(torch -> ordinal(torch.version)))
                .toList();
    }

    /** For a test whose subject is not the client. */
    public static Torch newest() {
        List<Torch> all = matrix();
        return all.get(all.size() - 1);
    }

    /** Such as {@code 2.14}. */
    public String release() {
        String[] parts = version.split("\\.", -1);
        return parts[0] + "." + parts[1];
    }

    public boolean atLeast(String release) {
        return ordinal(version) >= ordinal(release);
    }

    public boolean before(String release) {
        return !atLeast(release);
    }

    @Override
    public String toString() {
        return "PyTorch " + version;
    }

    private static int ordinal(String version) {
        String[] parts = version.split("\\.", -1);
        return Integer.parseInt(parts[0]) * 1000 + Integer.parseInt(parts[1]);
    }

    private static Torch installed(String release) {
        return Stream.ofNullable(ENVS.toFile().list())
                .flatMap(Arrays::stream)
                .filter(env -> (env + ".").startsWith("torch-" + release + "."))
                .map(env -> new Torch(env.substring("torch-".length()), ENVS.resolve(env + "/bin/python")))
                .filter(torch -> Files.isExecutable(torch.python))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException(
                        "PyTorch " + release + " is not in " + ENVS + ". Run scripts/test, which installs it."));
    }
}
