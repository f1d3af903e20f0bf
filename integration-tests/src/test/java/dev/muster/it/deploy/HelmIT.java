package dev.muster.it.deploy;

import static dev.muster.it.deploy.ApiServer.MANIFESTS;
import static dev.muster.it.deploy.ApiServer.ofKind;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.Base64;
import java.util.List;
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
class HelmIT {
    private static final Path CHART = Project.ROOT.resolve("docker/helm/muster");
    private static final String EVERYTHING =
            "--set=podMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true,history.persistence.enabled=true";
    private static final String CONTAINER = "/spec/template/spec/containers/0";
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
                        "PodMonitor",
                        "PrometheusRule",
                        "ConfigMap");
        JsonNode deployment = ofKind(objects, "Deployment");
        assertThat(deployment.at(CONTAINER + "/image").asString()).isEqualTo("muster:20261229");
        assertThat(deployment
                        .at("/spec/template/spec/terminationGracePeriodSeconds")
                        .asLong())
                .isEqualTo(1_209_631);
        assertThat(deployment.at("/spec/template/spec/volumes/1/persistentVolumeClaim/claimName"))
                .isEqualTo(ofKind(objects, "PersistentVolumeClaim").at("/metadata/name"));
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
    void valuesAsUsersTypeThemReachThePod() throws IOException {
        Path values = Files.writeString(lab.directory().resolve("values.yaml"), """
                \uFEFFimage: {repository: "registry.example:5000/muster", digest: "sha256:%s"}
                leases: {enabled: false}
                history: {enabled: false}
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
                .contains("--keep-prefix=a: b #c")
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
                "leases.firstPort=31000 | must not be above",
                "leases.firstPort=29000 | own port 29500",
                "token.value=long-enough,token.existingSecret=mine | not both",
                "extraArgs={--admin-port=80} | --admin-port=80"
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

        Command.Result installed = helm("install", "blue", CHART).run();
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
                .isEqualTo("persistentvolumeclaim/blue-muster-history\n");
    }

    @Test
    void theKustomizeFoldersHoldWhatTheChartRenders() throws IOException {
        Path rendered = lab.scratch();

        lab.command(Project.ROOT.resolve("scripts/render-kustomize"), rendered)
                .env("HOME", lab.directory())
                .output();

        try (Stream<Path> files = Files.walk(rendered)) {
            assertThat(files.filter(Files::isRegularFile))
                    .hasSize(4)
                    .allSatisfy(file -> assertThat(MANIFESTS.resolve(rendered.relativize(file)))
                            .as("after scripts/render-kustomize")
                            .hasSameTextualContentAs(file));
        }
        // Released, and immutable in a cluster.
        assertThat(cluster.find("shared", "Deployment").at("/spec/selector").toString())
                .isEqualTo("{\"matchLabels\":{\"app.kubernetes.io/name\":\"muster\"}}");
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
