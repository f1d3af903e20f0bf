package dev.muster.it.deploy;

import static dev.muster.it.support.Wait.eventually;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyPairGenerator;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A Kubernetes API server and its etcd, alone in a network namespace. It enforces the restricted profile. */
final class ApiServer {
    static final Path MANIFESTS = Project.ROOT.resolve("docker/kubernetes");

    final Host host;
    final Path config;

    private final Lab lab;
    private final Command kubectl;
    private final Map<String, List<JsonNode>> accepted = new HashMap<>();

    ApiServer(Lab lab) throws IOException, GeneralSecurityException {
        this.lab = lab;
        Path server = Requires.program("kube-apiserver");
        Path etcd = Requires.program("etcd");
        // The machine's kubectl may be too far from the server's version.
        Path client = server.resolveSibling("kubectl");
        Requires.that(Files.isExecutable(client), "kubectl beside " + server);
        host = lab.network().storeHost();
        Path folder = lab.directory();
        Path key = Files.writeString(folder.resolve("accounts.pem"), newKey());
        Path tokens = Files.writeString(folder.resolve("tokens.csv"), "test,tester,1,system:masters\n");
        config = Files.writeString(folder.resolve("kubeconfig"), """
                current-context: test
                contexts: [{name: test, context: {cluster: test, user: test, namespace: training}}]
                clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
                users: [{name: test, user: {token: test}}]
                """);
        lab.command(etcd, "--data-dir=etcd", "--listen-client-urls=http://127.0.0.1:2379")
                .args("--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
                .on(host)
                .start()
                .awaitLine("serving insecure client requests");
        Child process = lab.command(server, "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certificates")
                .args("--bind-address=127.0.0.1", "--advertise-address=" + host.address())
                .args("--token-auth-file=" + tokens, "--service-account-issuer=test")
                .args("--service-account-key-file=" + key, "--service-account-signing-key-file=" + key)
                .args("--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount")
                .on(host)
                .start();
        process.awaitLine("Serving securely");
        kubectl = lab.command(client, "--kubeconfig=" + config, "--cache-dir=kubectl-cache")
                .env("HOME", folder)
                .on(host);
        eventually("the API server is ready")
                .until(() -> kubectl("get", "--raw=/readyz").run().status() == 0);
        kubectl("create", "namespace", "training").output();
        // Only pods are refused. Their controllers get a warning, which judge() turns into an error.
        kubectl("label", "namespace", "training")
                .args("pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
                .output();
    }

    Command kubectl(Object... args) {
        return kubectl.args(args);
    }

    /** Submits objects without storing them. It prints them as the server completed them. */
    Command judge(Object... source) {
        return kubectl("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json")
                .args(source);
    }

    Command.Result create(String manifest) throws IOException {
        return judge("-f", Files.writeString(lab.directory().resolve("manifest"), manifest))
                .run();
    }

    /** Of a kustomize folder. */
    List<JsonNode> objects(String folder) {
        return accepted.computeIfAbsent(
                folder, unused -> parse(judge("-k", MANIFESTS.resolve(folder)).output()));
    }

    JsonNode find(String folder, String kind) {
        return ofKind(objects(folder), kind);
    }

    static JsonNode ofKind(List<JsonNode> objects, String kind) {
        return objects.stream()
                .filter(object -> object.get("kind").asString().equals(kind))
                .findFirst()
                .orElseThrow();
    }

    static List<JsonNode> parse(String objects) {
        return JsonMapper.shared()
                .readerFor(JsonNode.class)
                .<JsonNode>readValues(objects)
                .readAll();
    }

    /** Adds a kind that takes any fields. */
    void define(String kind, String apiVersion) throws IOException {
        String[] groupAndVersion = apiVersion.split("/", 2);
        String plural = kind.toLowerCase(Locale.ROOT) + "s";
        Path definition = Files.writeString(lab.directory().resolve(plural + ".yaml"), """
                apiVersion: apiextensions.k8s.io/v1
                kind: CustomResourceDefinition
                metadata: {name: %1$s.%2$s}
                spec:
                  group: %2$s
                  scope: Namespaced
                  names: {kind: %3$s, plural: %1$s}
                  versions:
                    - name: %4$s
                      served: true
                      storage: true
                      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
                """.formatted(
                        plural, groupAndVersion[0], kind, groupAndVersion[1]));
        kubectl("create", "-f", definition).output();
        eventually("the kind is served")
                .until(() -> kubectl("get", plural).run().status() == 0);
    }

    private static String newKey() throws GeneralSecurityException {
        KeyPairGenerator generator = KeyPairGenerator.getInstance("RSA");
        generator.initialize(2048);
        byte[] key = generator.generateKeyPair().getPrivate().getEncoded();
        String label = "PRIVATE KEY-----\n";
        return "-----BEGIN " + label + Base64.getMimeEncoder().encodeToString(key) + "\n-----END " + label;
    }
}
