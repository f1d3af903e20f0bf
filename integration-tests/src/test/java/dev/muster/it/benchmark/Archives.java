package dev.muster.it.benchmark;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** Builds and unpacks each contender's archive once, as users install it. */
final class Archives {
    private static final String INSTALL = """
            rm -rf "$1" && scripts/dist --out "$1" --jdk "$2" && tar -xf "$1"/*.tar.gz --strip-components=1 -C "$1"
            """;
    private static final Map<Contender.Muster, Path> LAUNCHERS = new HashMap<>();

    private Archives() {}

    static Path launcherOf(Contender.Muster muster) throws IOException, InterruptedException {
        if (!LAUNCHERS.containsKey(muster)) {
            Path folder = Trial.LOG.resolveSibling("benchmark-archive-" + LAUNCHERS.size());
            Process building = new ProcessBuilder(
                            "sh",
                            "-c",
                            INSTALL,
                            "sh",
                            folder.toString(),
                            muster.javaHome().toString())
                    .directory(muster.checkout().toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(Redirect.to(Trial.LOG.toFile()))
                    .start();
            if (building.waitFor() != 0) {
                throw new IOException("the archive of " + muster.checkout() + " could not be built");
            }
            LAUNCHERS.put(muster, folder.resolve("bin/muster"));
        }
        return LAUNCHERS.get(muster);
    }
}
