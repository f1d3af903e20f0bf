package dev.muster.it.deploy;

import dev.muster.it.support.Child;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Wait;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import org.testcontainers.containers.BindMode;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.containers.wait.strategy.LogMessageWaitStrategy;

/** The Dockerfile's image, and local stand-ins for its base images. */
final class Images implements AutoCloseable {
    private final Engine engine;
    private final String id = "muster-test-" + UUID.randomUUID();

    Images(Engine engine) {
        this.engine = engine;
    }

    /** Holds only glibc. Other programs are mounted into it. */
    String bare() {
        return id + ":bare";
    }

    /** Also has a shell and a few tools, as a training image would. */
    String trainer() {
        return id + ":trainer";
    }

    String muster() {
        return id + ":muster";
    }

    /** Maven starts with an empty repository, and downloads from this machine's, served on loopback. */
    void build(Path jdk) {
        String builder = id + ":builder";
        String label = "LABEL " + id + "=true";
        String maven = System.getProperty("maven.home");
        String path = "ENV PATH=" + jdk + "/bin:" + maven + "/bin:/usr/bin:/bin";
        engine.importImage(bare(), List.of("runtime"), label);
        engine.importImage(trainer(), List.of("trainer"), label);
        engine.importImage(builder, List.of("build", jdk, maven), label, path, "ENV JAVA_HOME=" + jdk);
        String port = Integer.toString(Ports.free());
        try (GenericContainer<?> mirror = engine.container(builder)) {
            mirror.withNetworkMode("host")
                    .withFileSystemBind(System.getProperty("maven.repository"), "/mirror", BindMode.READ_ONLY)
                    .withCommand("jwebserver", "-b", "127.0.0.1", "-p", port, "-d", "/mirror", "-o", "none")
                    .withEnv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -Dsun.net.httpserver.nodelay=true")
                    .waitingFor(
                            new LogMessageWaitStrategy().withRegEx("(?s)URL .*").withStartupTimeout(Wait.PATIENCE))
                    .start();
            Child build = engine.docker(
                            "build", "-f", "docker/Dockerfile", "-t", muster(), "--network=host", "--force-rm")
                    .args("--build-arg=BUILD_IMAGE=" + builder, "--build-arg=RUNTIME_IMAGE=" + bare())
                    .args("--build-arg=MAVEN_FLAGS=-s /settings.xml -Dmirror.port=" + port, ".")
                    // BuildKit may ask a registry about an image that it already has.
                    .env("DOCKER_BUILDKIT", 0)
                    .in(Project.ROOT)
                    .named("docker-build")
                    .start();
            // Each slow step gets the patience that one wait has.
            for (String step : List.of("RUN mvn", "RUN set -e", "Successfully tagged")) {
                build.awaitLine(step);
            }
            build.awaitSuccess();
        }
    }

    /** Every layer inherits the label of its base. */
    @Override
    public void close() {
        engine.docker("image", "prune", "--all", "--force", "--filter=label=" + id)
                .output();
    }
}
