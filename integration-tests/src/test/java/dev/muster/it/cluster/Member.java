package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.PATIENCE;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Function;
import tools.jackson.databind.JsonNode;

/** A server with a data folder. It keeps its folder and ports from one start to the next. Get one from {@link Members}. */
final class Member {
    /** Each look starts a process, and the cores are needed elsewhere. */
    static final Duration LOOK_EVERY = Duration.ofMillis(150);

    private final Lab lab;
    private final Function<Member, List<Object>> commonFlags;
    private final int port = Ports.free();
    private final int adminPort = Ports.free();
    private final int peerPort = Ports.free();
    private List<Object> ownFlags = List.of();
    private List<String> jvmOptions = List.of();
    private final Map<String, Object> variables = new HashMap<>();
    private Host host;
    private String name;
    private Path folder;
    private Volume volume;
    private boolean hasDefaultAccess;
    private MusterProcess muster;
    private boolean frozen;

    Member(Lab lab, Host host, Function<Member, List<Object>> commonFlags) {
        this.lab = lab;
        this.host = host;
        this.name = host.address();
        this.commonFlags = commonFlags;
        this.folder = lab.scratch().resolve("data");
    }

    /** Flags for this member alone, from its next start on. */
    Member flags(Object... flags) {
        ownFlags = List.of(flags);
        return this;
    }

    Member jvm(String... options) {
        jvmOptions = List.of(options);
        return this;
    }

    /** Puts its folder on a disk of this size. Call it before its first start. */
    Member onVolume(int mebibytes) {
        volume = new Volume(lab, host, mebibytes);
        folder = volume.mountPoint().resolve("data");
        return this;
    }

    Volume volume() {
        return volume;
    }

    /** From its next start on, its wall clock is this far ahead. */
    Member skewClock(Duration ahead) {
        Path library = lab.directory().resolve("skewed_clock.so");
        if (!Files.exists(library)) {
            Path source = Project.PYTHON.resolve("cluster/skewed_clock.c");
            lab.command(Requires.program("gcc"), "-shared", "-fPIC", "-o", library, source)
                    .output();
        }
        variables.putAll(Map.of("LD_PRELOAD", library, "CLOCK_AHEAD_SECONDS", ahead.toSeconds()));
        return this;
    }

    /** How {@code --peers} names it, in place of its address. */
    Member named(String hostName) {
        name = hostName;
        return this;
    }

    /** From its next start on. It keeps its name and folder. */
    Member moveTo(Host next) {
        host = next;
        return this;
    }

    Member withDefaultAccess() {
        hasDefaultAccess = true;
        return this;
    }

    /** Starts or restarts it. Returns once it listens, which is before it is ready. */
    Member start() {
        MusterProcess.Builder server = lab.muster(arguments().toArray())
                .jvm(jvmOptions.toArray(String[]::new))
                .prefix(volume == null ? new String[0] : volume.prefix())
                .on(host);
        variables.forEach(server::env);
        muster = (hasDefaultAccess ? server.withDefaultAccess() : server).start();
        frozen = false;
        return this;
    }

    /** For a start that must fail. */
    Command.Result startAndFail() {
        return lab.musterCommand("serve", "--bind", host.address(), arguments())
                .on(host)
                .run();
    }

    void kill() {
        muster.process().kill();
    }

    /** For a moment that lasts only milliseconds. */
    void killWhen(String condition, Callable<Boolean> holds) {
        ProcessHandle process = ProcessHandle.of(muster.pid()).orElseThrow();
        eventually(this + ": " + condition).pollInterval(Duration.ofMillis(1)).until(holds);
        process.destroyForcibly();
        muster.process().awaitExit();
    }

    /** Sends SIGTERM, and requires the exit status 0. */
    void stop() {
        muster.process().signal("TERM");
        muster.process().awaitSuccess();
    }

    void freeze() {
        muster.process().signal("STOP");
        frozen = true;
    }

    void thaw() {
        muster.process().signal("CONT");
        frozen = false;
    }

    void wipe() {
        lab.command("rm", "-r", folder).output();
    }

    boolean isRunning() {
        return muster != null && muster.process().isAlive() && !frozen;
    }

    Member awaitReady() {
        eventually(this + " is ready")
                .pollInterval(LOOK_EVERY)
                .untilAsserted(() -> assertThat(get("/readyz").status())
                        .as("/readyz of %s", this)
                        .isEqualTo(200));
        return this;
    }

    void awaitRole(String role) {
        eventually(this + " is " + role)
                .pollInterval(LOOK_EVERY)
                .untilAsserted(() -> assertThat(view().path("role").asString()).isEqualTo(role));
    }

    /** Its answer to {@code /api/v1/cluster}. */
    JsonNode view() {
        MusterProcess.Response response = get("/api/v1/cluster");
        assertThat(response.status()).as("%s answered %s", this, response).isEqualTo(200);
        return response.json();
    }

    /** Leaves no log, unlike a call of {@link #muster} into a namespace. Hundreds of those would bury a failure's report. */
    MusterProcess.Response get(String path) {
        if (host.equals(Host.LOCAL)) {
            return muster.request("GET", path, "");
        }
        List<String> curl = new ArrayList<>(host.prefix());
        curl.addAll(List.of(Requires.program("curl").toString(), "-q", "-sS", "--noproxy", "*", "-w", "%{http_code}"));
        curl.addAll(List.of(
                "--max-time",
                Long.toString(PATIENCE.toSeconds()),
                muster.adminUri(path).toString()));
        try {
            Process process = new ProcessBuilder(curl).redirectErrorStream(true).start();
            String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            if (process.onExit().join().exitValue() != 0) {
                throw new IOException(this + " did not answer: " + output);
            }
            int bodyEnd = output.length() - "200".length();
            return new MusterProcess.Response(
                    Integer.parseInt(output.substring(bodyEnd)), output.substring(0, bodyEnd));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Runs {@code muster cluster ARGS... --server <this one>} on its host, and requires success. */
    String cluster(Object... args) {
        return lab.musterCommand("cluster")
                .args(args)
                .args("--server", "127.0.0.1:" + adminPort)
                .on(host)
                .output();
    }

    /** Its latest process. */
    MusterProcess muster() {
        return muster;
    }

    Host host() {
        return host;
    }

    /** As the test sees it. */
    Path folder() {
        return volume == null ? folder : volume.seen(folder);
    }

    int peerPort() {
        return peerPort;
    }

    String peerAddress() {
        return name + ":" + peerPort;
    }

    String adminAddress() {
        return host.address() + ":" + adminPort;
    }

    @Override
    public String toString() {
        return "member " + peerAddress() + (muster == null ? "" : ", " + muster.process());
    }

    private List<Object> arguments() {
        List<Object> all = new ArrayList<>(List.of("--data-dir", folder, "--port", port, "--admin-port", adminPort));
        all.addAll(commonFlags.apply(this));
        all.addAll(ownFlags);
        return all;
    }
}
