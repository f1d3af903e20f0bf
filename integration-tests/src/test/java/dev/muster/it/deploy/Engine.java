package dev.muster.it.deploy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Stream;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.utility.TestcontainersConfiguration;

/** The user's Docker engine where there is one on this machine; else, or with {@code -Dengine=private}, our own. */
final class Engine implements AutoCloseable {
    static final Path SCRIPTS = Project.ROOT.resolve("integration-tests/src/test/shell");
    static final Path PACKAGES = Project.CACHE.resolve("tools/debian");

    private static final String UNIX = "unix://";

    private final Lab lab;
    private final Path client;
    private final String socket;
    private final Optional<Child> ownDaemon;

    private Engine(Lab lab, Path client, Path socket, Optional<Child> ownDaemon) {
        this.lab = lab;
        this.client = client;
        this.socket = UNIX + socket;
        this.ownDaemon = ownDaemon;
        // These change only this JVM's copy of the user's settings.
        Properties settings = TestcontainersConfiguration.getInstance().getUserProperties();
        settings.clear();
        settings.setProperty("docker.host", this.socket);
        settings.setProperty("pull.timeout", "1");
    }

    static Engine find(Lab lab) throws IOException {
        Requires.that(System.getProperty("os.name").equals("Linux"), "Linux, whose files the base images are made of");
        Optional<Path> users = "private".equals(System.getProperty("engine")) ? Optional.empty() : usersSocket();
        if (users.isEmpty()) {
            return startOwn(lab);
        }
        Engine engine = new Engine(lab, Requires.program("docker"), users.get(), Optional.empty());
        Command.Result info = engine.docker("info").run();
        Requires.that(info.status() == 0, "the engine at " + engine.socket + " to answer: " + info.stderr());
        return engine;
    }

    /** A remote engine would not see the folders that the tests mount. */
    private static Optional<Path> usersSocket() {
        String chosen = System.getProperty("engine.host", "");
        String rootless = System.getenv().getOrDefault("XDG_RUNTIME_DIR", "/run") + "/docker.sock";
        return (chosen.isEmpty() ? Stream.of(UNIX + "/var/run/docker.sock", UNIX + rootless) : Stream.of(chosen))
                .filter(address -> address.startsWith(UNIX))
                .map(address -> Path.of(address.substring(UNIX.length())))
                .filter(Files::isWritable)
                .findFirst();
    }

    private static Engine startOwn(Lab lab) throws IOException {
        Requires.that(
                Requires.isRoot() && Files.exists(PACKAGES.resolve("usr/sbin/dockerd")),
                "a local Docker engine, or root and the one that scripts/test-tools fetches on Debian");
        // A socket's path must be short.
        Path state = Files.createTempDirectory(Path.of("/tmp"), "muster-engine-");
        Child daemon = lab.command("bash", SCRIPTS.resolve("private-engine.sh"), PACKAGES, state)
                .named("engine")
                .start();
        try {
            daemon.awaitLine("API listen on");
        } catch (AssertionError e) {
            Requires.that(false, "a machine that can run a private Docker engine:\n" + daemon.output());
        }
        return new Engine(lab, PACKAGES.resolve("usr/bin/docker"), state.resolve("socket"), Optional.of(daemon));
    }

    Command docker(Object... args) {
        return client(client).args(args);
    }

    /** A program that talks to this engine, with none of the user's contexts, builders or logins. */
    Command client(Object... argv) {
        return lab.command(argv)
                .env("DOCKER_HOST", socket)
                .env("DOCKER_CONTEXT", "")
                .env("DOCKER_CONFIG", lab.directory().resolve("docker-config"));
    }

    /** Makes an image with base-image.sh. Each change is a line of a Dockerfile. */
    void importImage(String name, List<Object> scriptArguments, String... changes) {
        Path files = lab.directory().resolve("image.tar");
        lab.command("sh", "-c", "exec bash \"$@\" > \"$0\"", files, SCRIPTS.resolve("base-image.sh"), scriptArguments)
                .output();
        docker("import", Stream.of(changes).map(change -> "--change=" + change).toList(), files, name)
                .output();
        lab.command("rm", files).output();
    }

    GenericContainer<?> container(String image) {
        return new GenericContainer<>(image).withImagePullPolicy(never -> false);
    }

    @Override
    public void close() {
        ownDaemon.ifPresent(daemon -> {
            daemon.send("stop");
            daemon.awaitExit();
            assertThat(daemon.lines()).as("attempts to pull").noneMatch(line -> line.contains("endpoint for pull"));
        });
    }
}
