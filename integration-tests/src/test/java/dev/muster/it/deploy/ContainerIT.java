package dev.muster.it.deploy;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.github.dockerjava.api.command.InspectContainerResponse.ContainerState;
import com.github.dockerjava.api.model.Capability;
import com.github.dockerjava.api.model.HealthCheck;
import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.Wait;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.testcontainers.containers.BindMode;
import org.testcontainers.containers.Container.ExecResult;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.containers.wait.strategy.LogMessageWaitStrategy;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Builds docker/Dockerfile, and runs its image locked down: as a pod's sidecar, and in the Compose examples. */
@Slow
class ContainerIT {
    private static final long MEMORY_BYTES = 256L << 20;
    private static final Deque<AutoCloseable> shared = new ArrayDeque<>();
    private static Lab lab;
    private static Engine engine;
    private static Images images;

    private final Deque<AutoCloseable> started = new ArrayDeque<>();
    private final Path python = Torch.newest().python();
    private GenericContainer<?> store;
    private GenericContainer<?> neighbour;

    @BeforeAll
    static void buildImage() throws IOException {
        Path jdk = Dist.jdk25();
        lab = new Lab();
        shared.push(lab);
        engine = Engine.find(lab);
        shared.push(engine);
        images = new Images(engine);
        shared.push(images);
        try {
            images.build(jdk);
        } catch (AssertionError e) {
            throw new AssertionError(lab.report(), e);
        }
    }

    @AfterAll
    static void removeImages() throws Exception {
        closeAll(shared);
    }

    @AfterEach
    void removeContainers() throws Exception {
        closeAll(started);
    }

    @Test
    void theImageIsSmallAndRunsJava25AsANumericUser() throws Exception {
        JsonNode image = json(engine.docker("image", "inspect", images.muster()).output())
                .get(0);
        System.out.println("The image has " + image.get("Size") + " bytes");
        // This leaves 20 MB of the 145 for a base image that is larger than its stand-in.
        assertThat(image.get("Size").asLong()).isLessThan(125_000_000);
        assertThat(image.at("/Config/User").asString()).isEqualTo("65532:65532");

        // This flag makes Java refuse to start if the class cache does not fit.
        startStore(Map.of("JDK_JAVA_OPTIONS", "-XX:AOTMode=on", "MUSTER_ADMIN_PORT", "8080"));

        assertThat(store.getLogs()).contains("with epoll").doesNotContain("WARN", "Exception");
        assertThat(get(8080, "/metrics")).containsPattern("muster_build_info\\{java=\"25");
        assertThat(get(8080, "/")).contains("<html");
        assertThat(store.execInContainer("muster", "status").getExitCode()).isZero();
        eventually("the health check passes")
                .until(() -> state(store).getHealth().getStatus().equals("healthy"));
    }

    @Test
    void ranksTrainBesideTheSidecarThenCrashAndRestart() throws Exception {
        startStore(Map.of());
        List<GenericContainer<?>> first = train();
        eventually().untilAsserted(() -> assertThat(metrics()).contains("muster_workers 2.0"));

        engine.docker("kill", first.get(1).getContainerId()).output();
        eventually().untilAsserted(() -> assertThat(metrics()).contains("muster_workers 1.0"));
        train();

        eventually().untilAsserted(() -> {
            assertThat(Runs.formedSizes(json(get(29580, "/api/v1/stores/default")), 0))
                    .containsExactly(2, 2);
            assertThat(metrics()).contains("muster_runs_opened_total 2.0", "muster_workers 3.0");
        });

        engine.docker("stop", "--time=" + Wait.PATIENCE.toSeconds(), store.getContainerId())
                .output();
        assertThat(state(store).getExitCodeLong()).isZero();
        assertThat(store.getLogs()).contains("stopping").doesNotContain("Exception");
    }

    @Test
    void thePageAnswersTheContainersHostButNoOtherContainer() throws Exception {
        String network = images.muster().replace(':', '-') + "-bridge";
        engine.docker("network", "create", network).output();
        started.push(() -> engine.docker("network", "rm", network).output());
        store = engine.container(images.muster()).withNetworkMode(network);
        start(store, "# Status page");
        Command call = engine.docker("run", "--rm", "--volume", environment() + ":" + environment() + ":ro")
                .args("--volume", script("") + ":" + script("") + ":ro");
        List<Object> page = List.of(
                images.bare(),
                python,
                "-IS",
                script("support/http_call.py"),
                addressOf(store.getContainerId()),
                29580,
                "GET",
                "/",
                "");

        // A published port's connections come from the same address.
        assertThat(call.args("--network=host", page).output()).startsWith("200\n");
        assertThat(call.args("--network=" + network, page).output()).startsWith("403\n");
    }

    @Test
    void aJobThatFillsTheStoreIsRefusedBeforeTheMemoryLimitIsReached() throws Exception {
        startStore(Map.of());

        ExecResult filler = neighbour.execInContainer(python.toString(), script("recipes/fill.py"));

        assertThat(filler.getStdout()).as(filler.getStderr()).containsPattern("refused after \\d\\d MiB");
        assertThat(store.execInContainer("muster", "wait", "--timeout=0").getExitCode())
                .isZero();
        assertThat(store.getLogs()).contains("--max-").doesNotContain("OutOfMemory");
        assertThat(state(store).getOOMKilled()).isFalse();
    }

    @Test
    void anInitContainerCopiesMusterIntoATrainingImageWithoutJava() throws Exception {
        // Like an emptyDir, it is root's, and anybody may write to it.
        Path volume = Files.setPosixFilePermissions(lab.scratch(), PosixFilePermissions.fromString("rwxrwxrwx"));
        Command run = engine.docker("run", "--rm", "--network=none", "--read-only", "--cap-drop=ALL")
                .args("--security-opt=no-new-privileges", "--volume", volume + ":/muster");
        Command copy = run.args("--memory=" + MEMORY_BYTES, images.muster(), "copy", "/muster");

        copy.output();
        // A pod's init containers run again if its sandbox is made anew.
        copy.output();
        Command.Result job = run.args(
                        "--user=65532:65532", "--tmpfs=/tmp", "--env=USER=trainer", "--env=GLOO_SOCKET_IFNAME=lo")
                .args(
                        "--env=MUSTER_JAVA_OPTS=-XX:AOTMode=on",
                        "--env=OMP_NUM_THREADS=1",
                        "--env=RES_OPTIONS=attempts:0")
                .args("--volume", environment() + ":/torch:ro", "--volume", Project.ROOT + "/examples:/examples:ro")
                .args(images.trainer(), "/muster/bin/muster", "run", "--", "/torch/bin/python", "/examples/ddp.py")
                .run();

        assertThat(job.output()).contains("Trained on 4 ranks", "1 run of 4 ranks completed");
        assertThat(job.status()).isZero();
    }

    @Test
    void theComposeExampleTrainsAndIsScraped() throws Exception {
        Path prometheus = Requires.program("prometheus");
        // The same services, but with mounted programs in place of public images, and no ports of the machine's.
        Path override =
                Files.writeString(lab.directory().resolve("override.yaml"), """
                networks: {default: {internal: true}}
                services:
                  muster: {ports: !reset [], healthcheck: {interval: 2s}}
                  worker-0: &worker
                    volumes: ["%1$s:%1$s:ro"]
                    environment: {PATH: "%1$s/bin", USER: trainer, OMP_NUM_THREADS: "1"}
                  worker-1: *worker
                  prometheus:
                    ports: !reset []
                    volumes: ["%2$s:/prometheus:ro"]
                    entrypoint: [/prometheus, --config.file=/etc/prometheus/prometheus.yml]
                """.formatted(environment(), prometheus));
        Command compose = compose("compose.yaml", override, images.bare());

        compose.args("up", "--detach", "--no-build", "--pull=never").output();

        awaitWorkers(compose);
        assertThat(compose.args("logs", "worker-0").output()).contains("Trained on 2 ranks");
        startNeighbour(containerOf(compose, "prometheus"));
        String query = "/api/v1/query?query=muster_run_formation_seconds_count";
        eventually()
                .untilAsserted(() -> assertThat(json(get(9090, query))
                                .at("/data/result/0/value/1")
                                .asString(""))
                        .isEqualTo("1"));
        assertThat(get(9090, "/api/v1/rules")).contains("MusterDown");
    }

    @Test
    void theComposeClustersJobOutlivesItsLeader() throws Exception {
        Path override =
                Files.writeString(lab.directory().resolve("cluster-override.yaml"), """
                networks: {default: {internal: true}}
                services:
                  muster-0: {ports: !reset [], healthcheck: {interval: 3s}}
                  muster-1: {ports: !reset [], healthcheck: {interval: 3s}}
                  muster-2: {ports: !reset [], healthcheck: {interval: 3s}}
                  worker-0: &worker
                    volumes: ["%1$s:%1$s:ro"]
                    environment: {PATH: "%1$s/bin:/usr/bin:/bin", USER: trainer, OMP_NUM_THREADS: "1"}
                  worker-1: *worker
                """.formatted(environment()));
        Command compose = compose("cluster.yaml", override, images.trainer());
        Command up = compose.args("up", "--detach", "--no-build", "--pull=never");
        try {
            // Rank 1 is held back, so that the leader dies while the job needs what it holds.
            up.args("worker-0").output();
            startNeighbour(containerOf(compose, "worker-0"));
            Map<String, String> members = Stream.of("muster-0", "muster-1", "muster-2")
                    .collect(Collectors.toMap(member -> member, member -> addressOf(containerOf(compose, member))));
            String leader = eventually("rank 0 waits on the leader")
                    .pollInterval(Duration.ofMillis(500))
                    .until(() -> leaderWithAWaiter(members), Optional::isPresent)
                    .orElseThrow();

            engine.docker("kill", containerOf(compose, leader)).output();
            up.args("--no-deps", "worker-1").output();

            awaitWorkers(compose);
            assertThat(compose.args("logs", "worker-0").output())
                    .contains("Trained on 2 ranks", "job train: 1 run of 2 ranks completed");
            assertThat(compose.args("ps", "--services", "--status=running")
                            .output()
                            .lines())
                    .hasSize(2)
                    .doesNotContain(leader);
        } catch (AssertionError | RuntimeException e) {
            throw new AssertionError(compose.args("logs").output(), e);
        }
    }

    private Optional<String> leaderWithAWaiter(Map<String, String> addresses) throws Exception {
        for (Map.Entry<String, String> member : addresses.entrySet()) {
            String role = json(get(member.getValue(), 29580, "/api/v1/cluster"))
                    .get("role")
                    .asString();
            if (role.equals("leader")
                    && get(member.getValue(), 29580, "/metrics").contains("\nmuster_waiters 1.0\n")) {
                return Optional.of(member.getKey());
            }
        }
        return Optional.empty();
    }

    /** The neighbour looks up no names. */
    private static String addressOf(String containerId) {
        return engine.docker(
                        "inspect", "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", containerId)
                .output()
                .strip();
    }

    private Command compose(String example, Path override, String pytorchImage) {
        Command compose = engine.client(Requires.program("docker-compose"))
                .args("-p", images.muster().replace(':', '-'))
                .args("-f", Project.ROOT.resolve("docker/compose").resolve(example), "-f", override)
                .env("MUSTER_IMAGE", images.muster())
                .env("PYTORCH_IMAGE", pytorchImage)
                .env("PROMETHEUS_IMAGE", images.bare());
        started.push(() -> compose.args("down", "--timeout=0", "--volumes").output());
        return compose;
    }

    private static void awaitWorkers(Command compose) {
        for (String worker : List.of("worker-0", "worker-1")) {
            assertThat(engine.docker("wait", containerOf(compose, worker))
                            .output()
                            .strip())
                    .as(compose.args("logs").output())
                    .isEqualTo("0");
        }
    }

    private static String containerOf(Command compose, String service) {
        return compose.args("ps", "--all", "--quiet", service).output().strip();
    }

    private void startStore(Map<String, String> variables) {
        store = engine.container(images.muster())
                .withEnv(variables)
                .withNetworkMode("none")
                .withCreateContainerCmdModifier(create -> create.withHealthcheck(
                        new HealthCheck().withInterval(Duration.ofSeconds(3).toNanos())))
                .withCreateContainerCmdModifier(create -> create.getHostConfig()
                        .withReadonlyRootfs(true)
                        .withCapDrop(Capability.ALL)
                        .withSecurityOpts(List.of("no-new-privileges"))
                        .withMemory(MEMORY_BYTES)
                        .withMemorySwap(MEMORY_BYTES));
        start(store, "# Status page");
        startNeighbour(store.getContainerId());
    }

    /** The engine's ports are not this machine's, so HTTP calls are made from inside the pod. */
    private void startNeighbour(String containerId) {
        neighbour = inPod(containerId, "-uIS", "-c", "import signal; print('idle'); signal.pause()");
        start(neighbour, "idle");
    }

    private List<GenericContainer<?>> train() {
        List<GenericContainer<?>> ranks = Stream.of("0", "1")
                .<GenericContainer<?>>map(rank -> inPod(store.getContainerId(), script("recipes/train.py"))
                        .withEnv(Map.of("RANK", rank, "WORLD_SIZE", "2", "HOLD_UNTIL", "/never")))
                .toList();
        ranks.forEach(started::push);
        ranks.forEach(GenericContainer::start);
        for (GenericContainer<?> rank : ranks) {
            eventually().untilAsserted(() -> assertThat(rank.getLogs()).contains("of 2 trained"));
        }
        return ranks;
    }

    private GenericContainer<?> inPod(String containerId, String... arguments) {
        return engine.container(images.bare())
                .withNetworkMode("container:" + containerId)
                .withFileSystemBind(environment(), environment(), BindMode.READ_ONLY)
                .withFileSystemBind(script(""), script(""), BindMode.READ_ONLY)
                .withEnv(Map.of("MASTER_ADDR", "127.0.0.1", "MASTER_PORT", "29500"))
                .withEnv(Map.of("TORCHELASTIC_USE_AGENT_STORE", "True", "TORCHELASTIC_RESTART_COUNT", "0"))
                .withEnv(Map.of("GLOO_SOCKET_IFNAME", "lo", "RES_OPTIONS", "attempts:0"))
                .withEnv(Map.of("OMP_NUM_THREADS", "1", "USER", "trainer"))
                .withCommand(Stream.concat(Stream.of(python.toString()), Stream.of(arguments))
                        .toArray(String[]::new));
    }

    private void start(GenericContainer<?> container, String readyLine) {
        started.push(container);
        container
                .waitingFor(new LogMessageWaitStrategy()
                        .withRegEx("(?s).*" + readyLine + ".*")
                        .withStartupTimeout(Wait.PATIENCE))
                .start();
    }

    private List<String> metrics() throws Exception {
        return get(29580, "/metrics")
                .lines()
                .filter(line -> line.startsWith("muster_"))
                .toList();
    }

    private String get(int port, String path) throws Exception {
        return get("127.0.0.1", port, path);
    }

    private String get(String host, int port, String path) throws Exception {
        ExecResult call = neighbour.execInContainer(
                python.toString(), "-IS", script("support/http_call.py"), host, "" + port, "GET", path, "");
        assertThat(call.getStdout()).as(call.getStderr()).startsWith("200\n");
        return call.getStdout().substring("200\n".length());
    }

    private String environment() {
        return python.getParent().getParent().toString();
    }

    private static String script(String name) {
        return Project.PYTHON.resolve(name).toString();
    }

    private static ContainerState state(GenericContainer<?> container) {
        return container.getCurrentContainerInfo().getState();
    }

    private static JsonNode json(String text) {
        return JsonMapper.shared().readTree(text);
    }

    /** Newest first, and all of them even if one fails. */
    private static void closeAll(Deque<AutoCloseable> resources) throws Exception {
        if (!resources.isEmpty()) {
            try {
                resources.pop().close();
            } finally {
                closeAll(resources);
            }
        }
    }
}
