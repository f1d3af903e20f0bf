package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;

import dev.muster.it.support.MusterProcess;
import java.time.Duration;
import java.util.List;
import tools.jackson.databind.JsonNode;

/** The findings of one of a server's stores. */
record Reported(MusterProcess muster, String store) {
    Reported(MusterProcess muster) {
        this(muster, "default");
    }

    static List<Long> pids(JsonNode finding) {
        return finding.get("workers")
                .valueStream()
                .map(worker -> worker.get("pid").asLong(-1))
                .toList();
    }

    List<JsonNode> all() {
        return answer().get("findings").valueStream().toList();
    }

    List<JsonNode> of(String... kinds) {
        return all().stream()
                .filter(finding -> List.of(kinds).contains(finding.get("kind").asString()))
                .toList();
    }

    /** Makes the assertions again and again, until the server's clock has moved so far. */
    void holdFor(Duration time, Runnable assertions) {
        long until = answer().get("atMillis").asLong() + time.toMillis();
        eventually().until(() -> {
            boolean over = answer().get("atMillis").asLong() >= until;
            assertions.run();
            return over;
        });
    }

    private JsonNode answer() {
        return muster.getJson("/api/v1/findings?store=" + store);
    }
}
