package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.MusterProcess;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** What one server shows of one job. A follower may lag, so wait for what it should show. */
record Api(Supplier<MusterProcess> server, String job) {
    Api(Member member, String job) {
        this(member::muster, job);
    }

    List<JsonNode> findings() {
        return get("/api/v1/findings")
                .get("findings")
                .valueStream()
                .filter(finding -> finding.path("store").asString().equals(job))
                .toList();
    }

    List<JsonNode> pastRuns() {
        return get("/api/v1/history?job=" + job).get("runs").valueStream().toList();
    }

    JsonNode store() {
        return get("/api/v1/stores/" + job);
    }

    JsonNode stacks() {
        return get("/api/v1/stores/" + job + "/stacks");
    }

    /** Waits until the server holds a request of this process. */
    void awaitParked(Console python) {
        eventually(python.process() + " waits on " + server.get().process()).until(() -> {
            // With a pid, the answer is never a cached one.
            JsonNode stores = get("/api/v1/stores?pid=" + python.process().pid());
            return Stream.of("members", "others")
                    .flatMap(list -> stores.get("stores").findValues(list).stream())
                    .flatMap(JsonNode::valueStream)
                    .anyMatch(connection -> connection.path("waiting").has("key"));
        });
    }

    void awaitOutcomes(String... newestFirst) {
        eventually()
                .untilAsserted(() -> assertThat(pastRuns())
                        .as("the history on %s", server.get().process())
                        .extracting(run -> run.path("outcome").asString())
                        .containsExactly(newestFirst));
    }

    private JsonNode get(String path) {
        return server.get().getJson(path);
    }
}
