package dev.muster.it.deploy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Does a kubelet's part, with processes for containers: the variables, their expansion, and the volumes' paths. */
final class Kubelet {
    static final String TOKEN = "a-token-for-this-test";

    private final Lab lab;
    private Path musterVolume;

    Kubelet(Lab lab) {
        this.lab = lab;
    }

    MusterProcess startStore(JsonNode container, Network network) throws IOException {
        Path token = Files.writeString(lab.directory().resolve("token"), TOKEN);
        Stream<String> flags = words(container.get("args")).stream()
                .map(flag -> flag.replace("/run/secrets/muster/token", token.toString())
                        .replace("/var/lib/muster-data", lab.directory().toString())
                        .replace("/var/lib/muster", lab.directory().toString()));
        MusterProcess muster = lab.muster(Stream.concat(Stream.of("--port=29500", "--admin-port=29580"), flags)
                        .toArray())
                .on(network.storeHost())
                .withDefaultAccess()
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

    /** Runs the init container, whose volume the worker must mount at the same path. */
    void copyMuster(JsonNode pod) {
        JsonNode mount = pod.at("/initContainers/0/volumeMounts/0");
        assertThat(mount.get("mountPath").asString()).isEqualTo("/muster");
        assertThat(pod.at("/containers/0/volumeMounts")).contains(mount);
        musterVolume = lab.scratch();
        List<String> arguments = words(pod.at("/initContainers/0/args"));
        lab.command(
                        Dist.prefix().resolve("bin/muster"),
                        arguments.stream().map(this::mounted).toList())
                .output();
    }

    /** @param given the variables that the cluster would fill in, and those that differ here */
    Command worker(Torch torch, JsonNode pod, int index, Map<String, String> given) {
        JsonNode container = pod.at("/containers/0");
        Map<String, String> variables = new LinkedHashMap<>(Map.of("JOB_COMPLETION_INDEX", "" + index));
        for (JsonNode variable : container.get("env")) {
            String name = variable.get("name").asString();
            String value = expand(variable.path("value").asString(""), variables);
            boolean isIndex = variable.toString().contains("job-completion-index");
            variables.put(name, isIndex ? "" + index : given.getOrDefault(name, value));
        }
        List<String> command = Stream.of("command", "args")
                .flatMap(field -> words(container.path(field)).stream())
                .map(word -> mounted(expand(word, variables)))
                .toList();
        return lab.command("env", command)
                .env(variables)
                .env("HOME", lab.directory())
                .env("PATH", torch.python().getParent() + ":" + System.getenv("PATH"))
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1);
    }

    static ObjectNode podOf(JsonNode owner, String name) {
        ObjectNode pod = owner.get("template").deepCopy().asObject();
        pod.withObject("/metadata").put("name", name);
        return pod.put("apiVersion", "v1").put("kind", "Pod");
    }

    static List<String> words(JsonNode array) {
        return array.valueStream().map(JsonNode::asString).toList();
    }

    private String mounted(String word) {
        return word.startsWith("/muster")
                ? musterVolume + word.substring("/muster".length())
                : word.replace("/examples/lease.py", Project.ROOT + "/examples/lease.py")
                        .replace("/examples/ddp.py", Project.PYTHON + "/recipes/train.py");
    }

    private static String expand(String text, Map<String, String> variables) {
        for (Map.Entry<String, String> variable : variables.entrySet()) {
            text = text.replace("$(" + variable.getKey() + ")", variable.getValue());
        }
        return text;
    }
}
