package dev.muster.it.deploy;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** A real API server judges the manifests. There is no kubelet, so their containers' commands run as processes. */
class KubernetesIT {
    private static final Path MANIFESTS = Project.ROOT.resolve("docker/kubernetes");
    private static final String POD = "/spec/template/spec";
    private static final String TOKEN = "a-token-for-this-test";
    private static final Map<String, List<JsonNode>> accepted = new HashMap<>();
    private static Lab shared;
    private static ApiServer cluster;

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeAll
    static void startCluster() throws IOException, GeneralSecurityException {
        shared = new Lab();
        cluster = new ApiServer(shared);
    }

    @AfterAll
    static void stopCluster() {
        shared.close();
    }

    @ParameterizedTest
    @CsvSource({
        "sidecar,ConfigMap Service Job NetworkPolicy",
        "shared,Service Deployment NetworkPolicy",
        "leased-job,ConfigMap Job"
    })
    void theBuiltInKindsAreValidAndRestricted(String folder, String kinds) {
        assertThat(objects(folder))
                .map(object -> object.get("kind").asString())
                .containsExactlyInAnyOrder(kinds.split(" "));
    }

    @Test
    void aMisspeltFieldOrALooseProfileWouldBeCaught() throws IOException {
        String job = Files.readString(MANIFESTS.resolve("sidecar/job.yaml"));

        assertThat(create(job.replace("livenessProbe", "livelinessProbe")).stderr())
                .contains("unknown field");
        Command.Result loose = create(job.replace("runAsNonRoot: true", "runAsNonRoot: false"));
        assertThat(loose.stderr()).contains("PodSecurity");
        assertThat(loose.status()).isNotZero();
    }

    /** The kind is a stand-in that takes anything, so only the pods are judged. */
    @Test
    void theKubeflowExamplesPodsAreValidAndRestricted() throws IOException {
        cluster.define("PyTorchJob", "kubeflow.org");
        JsonNode replicas = find("kubeflow", "PyTorchJob").at("/spec/pytorchReplicaSpecs");

        assertThat(replicas.propertyNames()).containsExactly("Master", "Worker");
        for (JsonNode replica : replicas) {
            ObjectNode pod = podOf(replica, "replica");
            Command.Result result = create(pod.toString());
            assertThat(result.status()).as(result.stderr()).isZero();
            assertThat(pod.at("/spec/containers/0/image").asString()).startsWith("pytorch/pytorch:");
            assertThat(pod.at("/spec/volumes/0/configMap/name"))
                    .isEqualTo(find("kubeflow", "ConfigMap").at("/metadata/name"));
        }
        JsonNode master = replicas.at("/Master/template/spec");
        assertThat(words(master.at("/initContainers/0/args")))
                .contains("--port=" + master.at("/containers/0/ports/0/containerPort"));
    }

    @Test
    void prometheusDiscoversTheDeploymentAndTheFirstSidecarOnly() throws IOException {
        // Debian's build leaves out Kubernetes discovery.
        Path prometheus = Project.CACHE.resolve("tools/kubernetes/bin/prometheus");
        Requires.that(Files.exists(prometheus), "the Prometheus that scripts/test-tools fetches with micromamba");
        for (int index = 0; index < 2; index++) {
            ObjectNode pod = podOf(find("sidecar", "Job").get("spec"), "train-" + index);
            pod.withObject("/metadata/annotations").put("batch.kubernetes.io/job-completion-index", "" + index);
            pretendToRun(pod);
        }
        pretendToRun(podOf(find("shared", "Deployment").get("spec"), "shared"));
        String settings = Files.readString(MANIFESTS.resolve("monitoring/scrape-config.yml"))
                .replace("      - role: pod\n", "      - role: pod\n        kubeconfig_file: " + cluster.config + "\n");

        lab.command(prometheus, "--web.listen-address=127.0.0.1:9090", "--config.file")
                .args(Files.writeString(lab.directory().resolve("prometheus.yml"), settings))
                .on(cluster.host)
                .start()
                .awaitLine("Server is ready");

        Command targets = lab.command(Requires.program("curl"), "-q", "-sS", "--noproxy", "*")
                .args("http://127.0.0.1:9090/api/v1/targets")
                .on(cluster.host);
        eventually().pollInterval(Duration.ofMillis(250)).untilAsserted(() -> {
            JsonNode active = JsonMapper.shared().readTree(targets.output()).at("/data/activeTargets");
            assertThat(active.valueStream()
                            .map(target -> target.at("/labels/pod").asString()))
                    .containsExactlyInAnyOrder("train-0", "shared");
            assertThat(active.findValuesAsString("scrapeUrl")).allMatch(url -> url.endsWith(":29580/metrics"));
        });
        assertThat(cluster.kubectl("kustomize", MANIFESTS.resolve("monitoring")).output())
                .contains("PodMonitor");
    }

    @TorchTest(only = "2.14")
    void theSidecarJobsCommandsFormARun(Torch torch) throws IOException {
        Network network = lab.network();
        JsonNode pod = find("sidecar", "Job").at(POD);
        MusterProcess muster = startStore(pod.at("/initContainers/0"), network);
        Map<String, String> address = Map.of("MASTER_ADDR", muster.address());

        Child.awaitSuccess(List.of(
                worker(torch, pod, 0, address).on(network.storeHost()).start(),
                worker(torch, pod, 1, address).on(network.workerHost()).start()));

        assertFormed(muster, "default");
    }

    @TorchTest(only = "2.14")
    void theLeasedJobsCommandsFormARunOnTheDeployment(Torch torch) throws IOException {
        Network network = lab.network();
        JsonNode pod = find("leased-job", "Job").at(POD);
        MusterProcess muster = startStore(find("shared", "Deployment").at(POD + "/containers/0"), network);
        String server = muster.address() + ":29580";
        Map<String, String> given = Map.of("MUSTER_SERVER", server, "MUSTER_TOKEN", TOKEN, "JOB_ID", "uid");
        Command first = worker(torch, pod, 0, given).on(network.workerHost());

        Command.Result refused = first.env("MUSTER_TOKEN", "not-the-token").run();
        assertThat(refused.status()).isEqualTo(1);
        assertThat(refused.stderr()).contains("The admin token is wrong");
        Child.awaitSuccess(List.of(
                first.start(),
                worker(torch, pod, 1, given).on(network.workerHost()).start()));

        assertFormed(muster, "uid");
    }

    private MusterProcess startStore(JsonNode container, Network network) throws IOException {
        Path token = Files.writeString(lab.directory().resolve("token"), TOKEN);
        Stream<String> flags = words(container.get("args")).stream()
                .map(flag -> flag.replace("/run/secrets/muster/token", token.toString()));
        MusterProcess muster = lab.muster(Stream.concat(Stream.of("--port=29500", "--admin-port=29580"), flags)
                        .toArray())
                .on(network.storeHost())
                .start();
        for (String probe : List.of("startupProbe", "readinessProbe", "livenessProbe")) {
            JsonNode call = container.get(probe).get("httpGet");
            assertThat(container.get("ports")).anySatisfy(port -> {
                assertThat(port.get("name")).isEqualTo(call.get("port"));
                assertThat(port.get("containerPort").asInt()).isEqualTo(muster.adminPort());
            });
            assertThat(muster.get(call.get("path").asString())).isEqualTo("ok\n");
        }
        return muster;
    }

    /** Does a kubelet's part: the variables, their expansion in the command, and the mounted scripts. */
    private Command worker(Torch torch, JsonNode pod, int index, Map<String, String> given) {
        JsonNode container = pod.at("/containers/0");
        Map<String, String> variables = new HashMap<>(Map.of("JOB_COMPLETION_INDEX", "" + index));
        for (JsonNode variable : container.get("env")) {
            String name = variable.get("name").asString();
            boolean isIndex = variable.toString().contains("job-completion-index");
            variables.put(
                    name,
                    isIndex
                            ? "" + index
                            : given.getOrDefault(name, variable.path("value").asString("")));
        }
        List<String> command = words(container.get("command")).stream()
                .map(word -> {
                    for (Map.Entry<String, String> variable : variables.entrySet()) {
                        word = word.replace("$(" + variable.getKey() + ")", variable.getValue());
                    }
                    return word.replace("/examples/lease.py", Project.ROOT + "/examples/lease.py")
                            .replace("/examples/ddp.py", Project.PYTHON + "/recipes/train.py");
                })
                .toList();
        return lab.command("env", command)
                .env(variables)
                .env("HOME", lab.directory())
                .env("PATH", torch.python().getParent() + ":" + System.getenv("PATH"))
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1);
    }

    private static void assertFormed(MusterProcess muster, String store) {
        eventually()
                .untilAsserted(() -> assertThat(Runs.formedSizes(muster.getJson("/api/v1/stores/" + store), 0))
                        .containsExactly(2));
    }

    private static ObjectNode podOf(JsonNode owner, String name) {
        ObjectNode pod = owner.get("template").deepCopy().asObject();
        pod.withObject("/metadata").put("name", name);
        return pod.put("apiVersion", "v1").put("kind", "Pod");
    }

    private void pretendToRun(ObjectNode pod) throws IOException {
        cluster.kubectl("create", "-f", Files.writeString(lab.directory().resolve("pod.json"), pod.toString()))
                .output();
        String status = "{\"status\": {\"phase\": \"Running\", \"podIP\": \"%s\"}}".formatted(cluster.host.address());
        cluster.kubectl("patch", "pod", pod.at("/metadata/name").asString(), "--subresource=status", "-p", status)
                .output();
    }

    private Command.Result create(String manifest) throws IOException {
        return cluster.judge("-f", Files.writeString(lab.directory().resolve("manifest"), manifest))
                .run();
    }

    private static JsonNode find(String folder, String kind) {
        return objects(folder).stream()
                .filter(object -> object.get("kind").asString().equals(kind))
                .findFirst()
                .orElseThrow();
    }

    private static List<JsonNode> objects(String folder) {
        return accepted.computeIfAbsent(
                folder,
                unused -> JsonMapper.shared()
                        .readerFor(JsonNode.class)
                        .<JsonNode>readValues(
                                cluster.judge("-k", MANIFESTS.resolve(folder)).output())
                        .readAll());
    }

    private static List<String> words(JsonNode array) {
        return array.valueStream().map(JsonNode::asString).toList();
    }
}
