package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.muster.it.support.Child;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** A small disk of a test's own. It is in memory, and only processes that enter its namespace see it. */
public final class Volume {
    private final Path mountPoint;
    private final Child holder;

    public Volume(Lab lab, Host host, int mebibytes) {
        mountPoint = lab.scratch();
        String mount = "mount -t tmpfs -o size=%dm none \"$0\" && echo mounted && exec cat".formatted(mebibytes);
        holder = lab.command("unshare", "--mount", "sh", "-c", mount, mountPoint)
                .on(host)
                .start();
        holder.awaitLine("mounted");
    }

    /** Put before a command on the same host, runs it where the volume is mounted. */
    public String[] prefix() {
        return new String[] {"nsenter", "--mount", "--target", Long.toString(holder.pid())};
    }

    public Path mountPoint() {
        return mountPoint;
    }

    /** A path on the volume, as the test sees it. */
    public Path seen(Path mounted) {
        return Path.of("/proc/" + holder.pid() + "/root" + mounted);
    }

    /** Leaves no byte free. */
    public void fill() throws IOException {
        byte[] block = new byte[1 << 20];
        try (OutputStream ballast = Files.newOutputStream(ballast())) {
            assertThatIOException()
                    .isThrownBy(() -> {
                        while (true) {
                            ballast.write(block);
                        }
                    })
                    .withMessageContaining("No space left");
        }
    }

    void leaveFree(long bytes) throws IOException {
        Files.write(ballast(), new byte[(int) (seen(mountPoint).toFile().getUsableSpace() - bytes)]);
    }

    void makeRoom() throws IOException {
        Files.deleteIfExists(ballast());
    }

    private Path ballast() {
        return seen(mountPoint).resolve("ballast");
    }
}
