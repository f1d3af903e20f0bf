package dev.muster.it.deploy;

import static dev.muster.it.deploy.ApiServer.MANIFESTS;
import static dev.muster.it.deploy.Kubelet.podOf;
import static dev.muster.it.deploy.Kubelet.words;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Guide;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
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
@Slow
class KubernetesIT {
    private static final String POD = "/spec/template/spec";
    private static final String TRAINERS_FIRST_POD = "train-node-0-0.train";
    private static final String TRAINED = "muster: job ns.train: 1 run of 2 ranks completed.";
    private static Lab shared;
    private static ApiServer cluster;

    @RegisterExtension
    final Lab lab = new Lab();

    private final Kubelet kubelet = new Kubelet(lab);

    @BeforeAll
    static void startCluster() throws IOException, GeneralSecurityException {
        shared = new Lab();
        cluster = new ApiServer(shared);
        cluster.define("PyTorchJob", "kubeflow.org/v1");
        cluster.define("JobSet", "jobset.x-k8s.io/v1alpha2");
        cluster.define("TrainJob", "trainer.kubeflow.org/v1alpha1");
        cluster.define("TrainingRuntime", "trainer.kubeflow.org/v1alpha1");
    }

    @AfterAll
    static void stopCluster() {
        shared.close();
    }

    @ParameterizedTest
    @CsvSource({
        "sidecar,ConfigMap Service Job NetworkPolicy",
        "shared,Service PersistentVolumeClaim Deployment NetworkPolicy",
        "leased-job,ConfigMap Job",
        "run-job,ConfigMap Service Job",
        "run-job-on-server,ConfigMap Service Job"
    })
    void theBuiltInKindsAreValidAndRestricted(String folder, String kinds) {
        assertThat(cluster.objects(folder))
                .map(object -> object.get("kind").asString())
                .containsExactlyInAnyOrder(kinds.split(" "));
    }

    /** There is no kubelet, so the pods' output is checked where their commands are run, below. */
    @Test
    void theGuidesCommandsPrintWhatItShows() {
        String guide = "docs/guides/kubernetes.md";
        new Guide(guide)
                .play(
                        lab,
                        prompt -> lab.command("bash")
                                .env(
                                        "PATH",
                                        Requires.program("kube-apiserver").getParent() + ":" + System.getenv("PATH"))
                                .env("KUBECONFIG", cluster.config)
                                .env("HOME", lab.directory())
                                .on(cluster.host));

        assertThat(Project.ROOT.resolve(guide)).content().contains(TRAINED.replace("ns.train", "training.train-run"));
    }

    @Test
    void aMisspeltFieldOrALooseProfileWouldBeCaught() throws IOException {
        String job = Files.readString(MANIFESTS.resolve("sidecar/job.yaml"));

        assertThat(cluster.create(job.replace("livenessProbe", "livelinessProbe"))
                        .stderr())
                .contains("unknown field");
        Command.Result loose = cluster.create(job.replace("runAsNonRoot: true", "runAsNonRoot: false"));
        assertThat(loose.stderr()).contains("PodSecurity");
        assertThat(loose.status()).isNotZero();
    }

    /** The kind is a stand-in that takes anything, so only the pods are judged. */
    @Test
    void theKubeflowExamplesPodsAreValidAndRestricted() throws IOException {
        JsonNode replicas = cluster.find("kubeflow", "PyTorchJob").at("/spec/pytorchReplicaSpecs");

        assertThat(replicas.propertyNames()).containsExactly("Master", "Worker");
        for (JsonNode replica : replicas) {
            ObjectNode pod = podOf(replica, "replica");
            Command.Result result = cluster.create(pod.toString());
            assertThat(result.status()).as(result.stderr()).isZero();
            assertThat(pod.at("/spec/containers/0/image").asString()).startsWith("pytorch/pytorch:");
            assertThat(pod.at("/spec/volumes/0/configMap/name"))
                    .isEqualTo(cluster.find("kubeflow", "ConfigMap").at("/metadata/name"));
        }
        JsonNode master = replicas.at("/Master/template/spec");
        assertThat(words(master.at("/initContainers/0/args")))
                .contains("--port=" + master.at("/containers/0/ports/0/containerPort"));
        assertThat(cluster.find("kubeflow", "NetworkPolicy")
                        .at("/spec/podSelector/matchLabels/training.kubeflow.org~1job-name"))
                .isEqualTo(cluster.find("kubeflow", "PyTorchJob").at("/metadata/name"));
    }

    @Test
    void aKubeflowWorkerIsRestrictedOnlyWithOurTemplateOfTheOperatorsInitContainer() throws IOException {
        JsonNode worker = cluster.find("kubeflow", "PyTorchJob").at("/spec/pytorchReplicaSpecs/Worker");
        String template = Files.readString(MANIFESTS.resolve("kubeflow/operator/initContainer.yaml"))
                .replace("{{.InitContainerImage}}", "alpine")
                .replace("{{.MasterAddr}}", "train-kubeflow-master-0")
                .replace("{{.MaxTries}}", "100");
        String header = "apiVersion: v1\nkind: Pod\nmetadata: {name: init}\nspec:\n  containers:\n";
        JsonNode container = ApiServer.parse(
                        cluster.create(header + template.indent(2)).stdout())
                .get(0)
                .at("/spec/containers/0");
        ObjectNode pod = podOf(worker, "worker");
        pod.withArray("/spec/initContainers").add(container);

        assertThat(cluster.create(pod.toString()).status()).isZero();
        container.asObject().remove("securityContext");
        assertThat(cluster.create(pod.toString()).stderr()).contains("PodSecurity", "init-pytorch");
    }

    @ParameterizedTest
    @CsvSource({
        "run-job, Job, /spec, train-0.train-run",
        "run-jobset, JobSet, /spec/replicatedJobs/0/template/spec, train-workers-0-0.train",
        "run-kubeflow, TrainingRuntime, /spec/template/spec/replicatedJobs/0/template/spec, " + TRAINERS_FIRST_POD
    })
    void anExampleUnderMusterRunIsRestrictedAndTrainsWithNoServer(
            String folder, String kind, String job, String firstPod) throws IOException {
        ObjectNode pod = podOf(cluster.find(folder, kind).at(job), "train");
        assertThat(cluster.create(pod.toString()).status()).isZero();
        assertThat(pod.toString()).doesNotContain("MUSTER_SERVER", "--server");
        assertThat(pod.at("/spec/volumes/1/configMap/name"))
                .isEqualTo(cluster.find(folder, "ConfigMap").at("/metadata/name"));
        boolean isTrainer = kind.equals("TrainingRuntime");
        if (isTrainer) {
            assertThat(cluster.objects(folder))
                    .map(object -> object.get("kind").asString())
                    .containsSubsequence("TrainingRuntime", "TrainJob");
            pod.withObject("/spec/containers/0")
                    .set("args", cluster.find(folder, "TrainJob").at("/spec/trainer/args"));
        }

        assertTrains(pod, lab.network(), firstPod, isTrainer);
    }

    @Test
    void theOverlayPutsTheJobOnTheSharedServer() throws IOException {
        ObjectNode pod = podOf(cluster.find("run-job-on-server", "Job").get("spec"), "train");
        assertThat(pod.at("/metadata/labels"))
                .containsAll(
                        cluster.find("shared", "NetworkPolicy").at("/spec/ingress/0/from/0/podSelector/matchLabels"));
        assertThat(pod.at("/spec/initContainers/1/image")).isEqualTo(pod.at("/spec/initContainers/0/image"));
        Network network = lab.network();
        MusterProcess muster =
                kubelet.startStore(cluster.find("shared", "Deployment").at(POD + "/containers/0"), network);
        String firstPod = "train-0.train-run";

        withNames(lab.musterCommand(words(pod.at("/spec/initContainers/1/args"))), network, firstPod)
                .on(network.workerHost())
                .output();
        assertTrains(pod, network, firstPod, false);

        eventually()
                .untilAsserted(() ->
                        assertThat(muster.cli("history", "ns.train").stdout()).contains("run 1: completed (2 ranks"));
    }

    private void assertTrains(JsonNode pod, Network network, String firstPod, boolean isTrainer) throws IOException {
        kubelet.copyMuster(pod.get("spec"));
        List<Child> pods = new ArrayList<>();
        for (Host host : List.of(network.storeHost(), network.workerHost())) {
            int index = pods.size();
            Command worker = kubelet.worker(
                            Torch.newest(), pod.get("spec"), index, Map.of("NAMESPACE", "ns", "NAME", "train"))
                    .env(isTrainer ? trainersVariables(index) : Map.of());
            pods.add(withNames(worker, network, firstPod).on(host).start());
        }

        Child.awaitSuccess(pods);
        assertThat(pods).allMatch(one -> one.output().contains(TRAINED));
    }

    /** Plays the cluster's DNS. The first pod and any server are on the first host. */
    private Command withNames(Command container, Network network, String firstPod) throws IOException {
        Path names = Files.writeString(
                Files.createTempFile(lab.directory(), "hosts", ""),
                "127.0.0.1 localhost\n%s %s muster\n"
                        .formatted(network.storeHost().address(), firstPod));
        return container.wrappedIn(
                List.of("unshare", "--mount", "sh", "-c", "mount --bind \"$0\" /etc/hosts && exec \"$@\"", names));
    }

    private static Map<String, String> trainersVariables(int index) {
        return Map.of(
                "PET_NNODES",
                "2",
                "PET_NPROC_PER_NODE",
                "1",
                "PET_NODE_RANK",
                "" + index,
                "PET_MASTER_ADDR",
                TRAINERS_FIRST_POD,
                "PET_MASTER_PORT",
                "29500");
    }

    @Test
    void prometheusDiscoversTheDeploymentAndTheFirstSidecarOnly() throws IOException {
        // Debian's build leaves out Kubernetes discovery.
        Path prometheus = Project.CACHE.resolve("tools/kubernetes/bin/prometheus");
        Requires.that(Files.exists(prometheus), "the Prometheus that scripts/test-tools fetches with micromamba");
        for (int index = 0; index < 2; index++) {
            ObjectNode pod = podOf(cluster.find("sidecar", "Job").get("spec"), "train-" + index);
            pod.withObject("/metadata/annotations").put("batch.kubernetes.io/job-completion-index", "" + index);
            pretendToRun(pod);
        }
        pretendToRun(podOf(cluster.find("shared", "Deployment").get("spec"), "shared"));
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
        JsonNode pod = cluster.find("sidecar", "Job").at(POD);
        MusterProcess muster = kubelet.startStore(pod.at("/initContainers/0"), network);
        Map<String, String> address = Map.of("MASTER_ADDR", muster.address());

        Child.awaitSuccess(List.of(
                kubelet.worker(torch, pod, 0, address).on(network.storeHost()).start(),
                kubelet.worker(torch, pod, 1, address).on(network.workerHost()).start()));

        assertFormed(muster, "default");
    }

    @TorchTest(only = "2.14")
    void theLeasedJobsCommandsFormARunOnTheDeployment(Torch torch) throws IOException {
        Network network = lab.network();
        JsonNode pod = cluster.find("leased-job", "Job").at(POD);
        MusterProcess muster =
                kubelet.startStore(cluster.find("shared", "Deployment").at(POD + "/containers/0"), network);
        String server = muster.address() + ":29580";
        Map<String, String> given = Map.of("MUSTER_SERVER", server, "MUSTER_TOKEN", Kubelet.TOKEN, "JOB_ID", "uid");
        Command first = kubelet.worker(torch, pod, 0, given).on(network.workerHost());

        Command.Result refused = first.env("MUSTER_TOKEN", "not-the-token").run();
        assertThat(refused.status()).isEqualTo(1);
        assertThat(refused.stderr()).contains("The admin token is wrong");
        Child.awaitSuccess(List.of(
                first.start(),
                kubelet.worker(torch, pod, 1, given).on(network.workerHost()).start()));

        assertFormed(muster, "uid");
    }

    private static void assertFormed(MusterProcess muster, String store) {
        eventually()
                .untilAsserted(() -> assertThat(Runs.formedSizes(muster.getJson("/api/v1/stores/" + store), 0))
                        .containsExactly(2));
    }

    private void pretendToRun(ObjectNode pod) throws IOException {
        cluster.kubectl("create", "-f", Files.writeString(lab.directory().resolve("pod.json"), pod.toString()))
                .output();
        String status = "{\"status\": {\"phase\": \"Running\", \"podIP\": \"%s\"}}".formatted(cluster.host.address());
        cluster.kubectl("patch", "pod", pod.at("/metadata/name").asString(), "--subresource=status", "-p", status)
                .output();
    }
}
