package dev.muster.it.deploy;

import static dev.muster.it.deploy.ApiServer.MANIFESTS;
import static dev.muster.it.deploy.ApiServer.ofKind;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Helm lints the chart and installs it on a real API server. The Prometheus Operator's two kinds take any fields. */
@Slow
class HelmIT {
    private static final Path CHART = Project.ROOT.resolve("docker/helm/muster");
    private static final String EVERYTHING =
            "--set=podMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true,history.persistence.enabled=true";
    private static final String CLUSTER = "--set=cluster.enabled=true";
    private static final String TLS =
            "--set=tls.existingSecret=certificate,tls.clientCaSecret=agents,tls.linkTokenSecret=link";
    private static final String POD = "/spec/template/spec";
    private static final String CONTAINER = POD + "/containers/0";
    private static Lab shared;
    private static ApiServer cluster;

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeAll
    static void startCluster() throws IOException, GeneralSecurityException {
        Requires.program("helm");
        shared = new Lab();
        cluster = new ApiServer(shared);
        cluster.define("PodMonitor", "monitoring.coreos.com/v1");
        cluster.define("PrometheusRule", "monitoring.coreos.com/v1");
    }

    @AfterAll
    static void stopCluster() {
        if (shared != null) {
            shared.close();
        }
    }

    @Test
    void theChartAndItsPackagePassLint() {
        for (Path chart : List.of(CHART, Dist.file(".tgz"))) {
            assertThat(helm("lint", "--strict", chart, EVERYTHING).output()).contains("0 chart(s) failed");
        }
    }

    @Test
    void everyObjectIsValidAndRestrictedAndTheServerTakesItsFlags() throws IOException {
        List<JsonNode> objects = render(Dist.file(".tgz"), EVERYTHING, "--set=drainSeconds=1209601,image.tag=20261229");

        assertThat(objects)
                .map(object -> object.get("kind").asString())
                .containsExactlyInAnyOrder(
                        "Deployment",
                        "Service",
                        "NetworkPolicy",
                        "Secret",
                        "PersistentVolumeClaim",
                        "PersistentVolumeClaim",
                        "PodMonitor",
                        "PrometheusRule",
                        "ConfigMap");
        JsonNode deployment = ofKind(objects, "Deployment");
        assertThat(deployment.at(CONTAINER + "/image").asString()).isEqualTo("muster:20261229");
        assertThat(deployment
                        .at("/spec/template/spec/terminationGracePeriodSeconds")
                        .asLong())
                .isEqualTo(1_209_631);
        assertThat(deployment.at(POD + "/volumes").findValues("claimName"))
                .containsExactlyInAnyOrderElementsOf(objects.stream()
                        .filter(object -> object.get("kind").asString().equals("PersistentVolumeClaim"))
                        .map(claim -> claim.at("/metadata/name"))
                        .toList());
        MusterProcess muster = new Kubelet(lab).startStore(deployment.at(CONTAINER), lab.network());
        assertThat(muster.log()).doesNotContain("WARN");
        assertThat(lab.directory().resolve("history.jsonl")).exists();

        assertThat(JsonMapper.shared()
                        .readTree(ofKind(objects, "ConfigMap")
                                .at("/data/muster.json")
                                .asString()))
                .isEqualTo(JsonMapper.shared().readTree(Project.ROOT.resolve("docker/grafana/dashboard.json")));
        // The rules' own tests, on the rules as the cluster has them.
        Files.writeString(
                lab.directory().resolve("alerts.yml"),
                ofKind(objects, "PrometheusRule").get("spec").toString());
        Path tests = Files.copy(
                Project.ROOT.resolve("docker/prometheus/alerts.test.yml"),
                lab.directory().resolve("test.yml"));
        assertThat(lab.command(Requires.program("promtool"), "test", "rules", tests)
                        .output())
                .contains("SUCCESS");
    }

    @Test
    void byDefaultAJobOfAnotherPodOutlivesTheServersPod() throws IOException {
        JsonNode deployment = ofKind(render(CHART), "Deployment");
        assertThat(deployment.at("/spec/strategy/type").asString()).isEqualTo("Recreate");
        assertThat(having(
                                deployment.at(POD + "/volumes"),
                                "name",
                                volumeAt(deployment, Path.of("/var/lib/muster-data"))
                                        .asString())
                        .has("persistentVolumeClaim"))
                .isTrue();
        Network network = lab.network();
        MusterProcess muster = new Kubelet(lab).startStore(deployment.at(CONTAINER), network);
        Node node = new Node(lab, Torch.newest(), network.workerHost(), "--server=" + muster.address());
        Ranks job = node.ranksOnServer(lab, 29_500, 2).form("gloo", "before");

        muster.process().signal("TERM");
        muster.process().awaitSuccess();
        new Kubelet(lab).startStore(deployment.at(CONTAINER), network);

        assertThat(job.run("me.store.add('n', 1)")).containsExactlyInAnyOrder("1", "2");
        job.finish();
        node.end().assertHealthy(2);
    }

    @Test
    void anAllowListOfTheUsersOwnIsNotWidened() {
        for (String own : List.of(
                "extraArgs={--allow=10.1.0.0/16}", "extraEnv[0].name=MUSTER_ALLOW,extraEnv[0].value=10.1.0.0/16")) {
            assertThat(helm("template", "test", CHART, "--set", own).output())
                    .contains("10.1.0.0/16")
                    .doesNotContain("--allow=private");
        }
    }

    @Test
    void valuesAsUsersTypeThemReachThePod() throws IOException {
        Path values = Files.writeString(lab.directory().resolve("values.yaml"), """
                \uFEFFimage: {repository: "registry.example:5000/muster", digest: "sha256:%s"}
                leases: {enabled: false}
                history: {enabled: false}
                data: {enabled: false}
                allow: [" 10.1.0.0/16 ", 127.0.0.1]
                token: {existingSecret: mine}
                networkPolicy: {clients: []}
                podLabels: {build: 20261229}
                resources: {limits: {memory: 1Gi}}
                nodeSelector: {gpu: false}
                tolerations: [{operator: Exists}]
                priorityClassName: system-cluster-critical
                extraArgs: ["--keep-prefix=a: b #c"]
                podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
                """.formatted("0".repeat(64))
                .replace("\n", "\r\n"));

        List<JsonNode> objects = render(CHART, "--values=" + values);

        assertThat(objects).hasSize(3);
        JsonNode deployment = ofKind(objects, "Deployment");
        assertThat(deployment.at(CONTAINER + "/image").asString()).startsWith("registry.example:5000/muster@sha256:");
        assertThat(Kubelet.words(deployment.at(CONTAINER + "/args")))
                .contains("--keep-prefix=a: b #c", "--allow=10.1.0.0/16,127.0.0.1")
                .noneMatch(flag -> flag.startsWith("--lease") || flag.startsWith("--history"));
        assertThat(deployment.at("/spec/template").toString())
                .contains(
                        "\"build\":\"20261229\"",
                        "\"gpu\":\"false\"",
                        "\"secretName\":\"mine\"",
                        "Exists",
                        "cluster-critical")
                .doesNotContain("65532");
        // No clients must not come to mean everybody.
        assertThat(ofKind(objects, "NetworkPolicy").at("/spec/ingress"))
                .singleElement()
                .asString()
                .contains("monitoring");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "replicas=3 | replicas",
                "leases.idel=1h | idel",
                "leases.idle=soon | idle",
                "leases.idle=0s | idle",
                "leases=null | leases",
                "image.repository=registry.example/muster:0.2.0 | repository",
                "podLabels.muster=client | podLabels cannot have muster",
                "extraEnv[0].name=MUSTER_ADMIN_PORT | extraEnv cannot have",
                "extraEnv[0].name=A,extraEnv[0].value=100 | value",
                "history.enabled=false,history.persistence.enabled=true | needs history.enabled",
                "token.value=short | value",
                "allow={muster.example} | allow",
                "extraArgs={--data-dir=/data} | data.enabled sets it",
                "leases.firstPort=31000 | must not be above",
                "leases.firstPort=29000 | own port 29500",
                "token.value=long-enough,token.existingSecret=mine | not both",
                "extraArgs={--admin-port=80} | --admin-port=80",
                "cluster.members=4 | members",
                "cluster.enabled=true,history.persistence.enabled=true | keeps the history on the members",
                "cluster.enabled=true,extraEnv[0].name=MUSTER_HISTORY_FILE | cannot have MUSTER_HISTORY_FILE",
                "extraArgs={--peers=a:1} | cannot have --peers",
                "tls.clientCaSecret=agents | needs tls.existingSecret"
            })
    void aWrongValueIsNamed(String setting, String named) {
        Command.Result result =
                helm("template", "test", CHART, "--set", setting).run();

        assertThat(result.status()).isNotZero();
        assertThat(result.stderr().lines().filter(line -> !line.contains("symbolic link")))
                .anyMatch(line -> line.contains(named));
    }

    @Test
    void aTagThatYamlWouldChangeIsRefusedAndAnEmptyOneIsTheCharts() throws IOException {
        Path values = lab.directory().resolve("values.yaml");
        Command template = helm("template", "test", CHART, "--values", values);

        Files.writeString(values, "image:\n  tag: 1.10\n");
        assertThat(template.run().stderr()).contains("image.tag must be in quotes");
        Files.writeString(values, "image:\n  tag:\nleases: {idle: 1.5h}\n");
        assertThat(template.output())
                .contains("muster:"
                        + lab.musterCommand("--version").output().strip().replace("muster ", ""));
    }

    @Test
    void anUpgradeKeepsTheTokenAndAnUninstallTheHistory() {
        Command token = cluster.kubectl("get", "secret", "blue-muster-token", "--output=jsonpath={.data.token}");

        Command.Result installed =
                helm("install", "blue", CHART, "--set=data.enabled=false").run();
        assertThat(installed.output())
                .contains("--server blue-muster.training:29580")
                .doesNotContain("PodSecurity");
        String first = token.output();
        helm("upgrade", "blue", CHART, EVERYTHING).output();

        assertThat(Base64.getDecoder().decode(token.output()))
                .hasSize(48)
                .isEqualTo(Base64.getDecoder().decode(first));
        helm("uninstall", "blue").output();
        assertThat(cluster.kubectl("get", "deployments,secrets,persistentvolumeclaims", "--output=name")
                        .output())
                .isEqualTo("persistentvolumeclaim/blue-muster-data\npersistentvolumeclaim/blue-muster-history\n");
    }

    @Test
    void aClustersMembersFindEachOtherBeforeTheyAreReadyAndKeepApart() throws IOException {
        Path values = Files.writeString(lab.directory().resolve("values.yaml"), """
                cluster: {enabled: true, members: 5, storageClass: fast}
                affinity:
                  podAntiAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution:
                      - {topologyKey: rack, labelSelector: {matchLabels: {noisy: "yes"}}}
                """);

        List<JsonNode> objects = render(CHART, "--values=" + values);

        assertThat(objects)
                .map(object -> object.get("kind").asString())
                .containsExactlyInAnyOrder(
                        "StatefulSet", "Service", "Service", "PodDisruptionBudget", "NetworkPolicy", "Secret");
        JsonNode set = ofKind(objects, "StatefulSet");
        JsonNode members = set.at("/spec/selector");
        assertThat(set.at("/spec/replicas").asInt()).isEqualTo(5);
        assertThat(set.at("/spec/podManagementPolicy").asString()).isEqualTo("Parallel");
        assertThat(set.at(CONTAINER + "/startupProbe/httpGet/path").asString()).isEqualTo("/livez");
        assertThat(objects)
                .filteredOn(
                        object -> object.at("/spec/publishNotReadyAddresses").asBoolean(false))
                .map(service -> service.at("/metadata/name").asString())
                .containsExactly(set.at("/spec/serviceName").asString())
                .containsExactly("test-muster-peers");
        String peers = IntStream.range(0, 5)
                .mapToObj("test-muster-%d.test-muster-peers.training.svc:29590"::formatted)
                .collect(Collectors.joining(","));
        assertThat(Kubelet.words(set.at(CONTAINER + "/args")))
                .contains("--peers=" + peers, "--port=off", "--data-dir=/var/lib/muster/data")
                .noneMatch(flag -> flag.matches("--(lease|history|drain|tls).*"));
        JsonNode claim = set.at("/spec/volumeClaimTemplates/0");
        assertThat(claim.at("/spec/storageClassName").asString()).isEqualTo("fast");
        assertThat(volumeAt(set, Path.of("/var/lib/muster"))).isEqualTo(claim.at("/metadata/name"));

        JsonNode apart = set.at(POD + "/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution");
        assertThat(apart.findValuesAsString("topologyKey")).containsExactly("rack", "kubernetes.io/hostname");
        assertThat(apart.at("/1/labelSelector")).isEqualTo(members);
        JsonNode budget = ofKind(objects, "PodDisruptionBudget").get("spec");
        assertThat(budget.get("maxUnavailable").asInt()).isEqualTo(1);
        assertThat(budget.get("selector")).isEqualTo(members);
        JsonNode rules = ofKind(objects, "NetworkPolicy").at("/spec/ingress");
        assertThat(rules)
                .map(rule -> rule.findValuesAsString("port"))
                .containsExactly(List.of("29580"), List.of("29580"), List.of("29590", "29580"));
        assertThat(rules.at("/2/from").toString()).isEqualTo("[{\"podSelector\":" + members + "}]");
    }

    @Test
    void eachTlsFlagNamesAKeyOfItsSecretWithAndWithoutACluster() throws IOException {
        List<String> always = List.of(
                "--tls-cert certificate tls.crt",
                "--tls-key certificate tls.key",
                "--tls-client-ca agents ca.crt",
                "--link-token-file link token");

        assertThat(tlsFiles(ofKind(render(CHART, TLS), "Deployment"))).containsExactlyInAnyOrderElementsOf(always);
        assertThat(tlsFiles(ofKind(render(CHART, TLS, CLUSTER), "StatefulSet")))
                .hasSize(5)
                .containsAll(always)
                .contains("--tls-ca certificate ca.crt");
    }

    /** A member cannot start here, as nothing resolves its peers' names. */
    @Test
    void theServerKnowsEveryFlagOfAMember() throws IOException {
        JsonNode flags = ofKind(render(CHART, TLS, CLUSTER), "StatefulSet").at(CONTAINER + "/args");

        assertThat(lab.musterCommand("serve", "--help").output().split("[\\s=,]+"))
                .containsAll(Kubelet.words(flags).stream()
                        .map(flag -> flag.split("=", 2)[0])
                        .toList());
    }

    @Test
    void aClusterIsUpgradedButNotResized() {
        try {
            assertThat(helm("install", "green", CHART, CLUSTER).run().output())
                    .contains("--server green-muster.training:29580 --\n", "statefulset/green-muster")
                    .doesNotContain("PodSecurity");

            helm("upgrade", "green", CHART, CLUSTER, "--set=image.tag=next").output();
            Command.Result resized = helm("upgrade", "green", CHART, CLUSTER, "--set=cluster.members=5")
                    .run();

            assertThat(resized.stderr()).contains("cluster.members cannot change");
        } finally {
            helm("uninstall", "green", "--ignore-not-found").output();
        }
    }

    /** Their absence is what {@code helm upgrade --reuse-values} makes of a release from before them. */
    @Test
    void theValuesForAClusterAndTlsMayBeAbsent() {
        Command template = helm("template", "test", CHART, "--set=token.existingSecret=mine");

        assertThat(template.args("--set=cluster=null,tls=null,allow=null").output())
                .isEqualTo(template.output());
    }

    @Test
    void theKustomizeFoldersHoldWhatTheChartRenders() throws IOException {
        Path rendered = lab.scratch();

        lab.command(Project.ROOT.resolve("scripts/render-kustomize"), rendered)
                .env("HOME", lab.directory())
                .output();

        try (Stream<Path> files = Files.walk(rendered)) {
            assertThat(files.filter(Files::isRegularFile))
                    .hasSize(5)
                    .allSatisfy(file -> assertThat(MANIFESTS.resolve(rendered.relativize(file)))
                            .as("after scripts/render-kustomize")
                            .hasSameTextualContentAs(file));
        }
        // Released, and immutable in a cluster.
        assertThat(cluster.find("shared", "Deployment").at("/spec/selector").toString())
                .isEqualTo("{\"matchLabels\":{\"app.kubernetes.io/name\":\"muster\"}}");
    }

    /** Each TLS flag, with the Secret and the key that its file comes from. */
    private static List<String> tlsFiles(JsonNode owner) {
        List<String> found = new ArrayList<>();
        for (String flag : Kubelet.words(owner.at(CONTAINER + "/args"))) {
            if (flag.matches("--(tls|link)-.*")) {
                String[] nameAndFile = flag.split("=", 2);
                Path file = Path.of(nameAndFile[1]);
                String volume = volumeAt(owner, file.getParent()).asString();
                JsonNode secret =
                        having(owner.at(POD + "/volumes"), "name", volume).get("secret");
                JsonNode item =
                        having(secret.get("items"), "path", file.getFileName().toString());
                found.add(String.join(
                        " ",
                        nameAndFile[0],
                        secret.get("secretName").asString(),
                        item.get("key").asString()));
            }
        }
        return found;
    }

    private static JsonNode volumeAt(JsonNode owner, Path folder) {
        return having(owner.at(CONTAINER + "/volumeMounts"), "mountPath", folder.toString())
                .get("name");
    }

    private static JsonNode having(JsonNode array, String field, String value) {
        return array.valueStream()
                .filter(element -> element.get(field).asString().equals(value))
                .findFirst()
                .orElseThrow(() -> new AssertionError("no " + field + " is " + value + " in " + array));
    }

    private List<JsonNode> render(Path chart, String... flags) throws IOException {
        Command.Result result =
                cluster.create(helm("template", "test", chart, List.of(flags)).output());
        assertThat(result.status()).as(result.stderr()).isZero();
        return ApiServer.parse(result.stdout());
    }

    private Command helm(Object... args) {
        return lab.command(Requires.program("helm"), "--kubeconfig=" + cluster.config, "--namespace=training")
                .args(args)
                .env("HOME", lab.directory())
                .env("XDG_CACHE_HOME", lab.directory())
                .on(cluster.host);
    }
}
