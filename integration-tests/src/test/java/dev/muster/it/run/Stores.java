package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;

import dev.muster.it.support.Console;
import dev.muster.it.support.MusterProcess;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.Proxy;
import java.net.URI;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What a server's API shows while a command runs. Tests keep step by it, and judge by the report. */
record Stores(Function<String, JsonNode> get) {
    static Stores of(MusterProcess muster) {
        return new Stores(muster::getJson);
    }

    /** Of the server inside the agent, at the address that the agent gives for its status page. */
    static Stores of(Agent agent) {
        agent.process().awaitLine("http://");
        String server = agent.process().find("^muster: .*(http://[^/\\s]+)");
        return new Stores(path -> {
            try (InputStream body = URI.create(server + path)
                    .toURL()
                    .openConnection(Proxy.NO_PROXY)
                    .getInputStream()) {
                return JsonMapper.shared().readTree(body);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    long lastRun() {
        return look(0).findValues("number").stream()
                .mapToLong(JsonNode::asLong)
                .max()
                .orElse(0);
    }

    List<JsonNode> findings() {
        return look(0).get("findings").valueStream().toList();
    }

    /** Runs the code in each process. The next begins only when the one before has got as far as it can. */
    void inTurn(List<Console> processes, String code) {
        for (Console one : processes) {
            one.begin(code);
            awaitAhead(List.of(one));
        }
        processes.forEach(Console::value);
    }

    /** Returns once each has its answer or waits in the store: it is then ahead of whoever starts next. */
    void awaitAhead(List<Console> processes) {
        for (Console one : processes) {
            eventually(one.process() + " waits or is done")
                    .until(() -> !one.isBusy() || waits(one.process().pid()));
        }
    }

    boolean waits(long pid) {
        return Stream.of("members", "others")
                .flatMap(list -> look(pid).findValues(list).stream())
                .flatMap(JsonNode::valueStream)
                .anyMatch(connection -> connection.path("waiting").has("key"));
    }

    /** With a pid, the answer is never a cached one. */
    private JsonNode look(long pid) {
        return get.apply("/api/v1/stores?pid=" + pid);
    }
}
