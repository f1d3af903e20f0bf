package dev.muster.it.diagnosis;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.MusterProcess;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import tools.jackson.databind.JsonNode;

/** A server's findings, as its API gives them. */
record Findings(MusterProcess muster) {
    /** Short, so that tests are quick. On a busy machine a slow start is then a finding too, until it clears. */
    static final long STALL_MILLIS = 300;

    static final String STALL_AFTER = "--stall-after=" + STALL_MILLIS + "ms";

    record Finding(JsonNode json) {
        String kind() {
            return json.path("kind").asString();
        }

        String message() {
            return json.path("message").asString();
        }

        String advice() {
            return json.path("advice").asString();
        }

        List<Integer> ranks() {
            return json.path("ranks").valueStream().map(JsonNode::asInt).toList();
        }

        List<Long> pids() {
            return json.path("workers")
                    .valueStream()
                    .map(worker -> worker.hasNonNull("pid") ? worker.path("pid").asLong() : null)
                    .toList();
        }

        List<String> addresses() {
            return json.path("workers")
                    .valueStream()
                    .map(worker -> worker.path("address").asString())
                    .toList();
        }
    }

    List<Finding> now() {
        return answer().path("findings").valueStream().map(Finding::new).toList();
    }

    /** Waits until there is one finding, of this kind, that meets the assertions. */
    Finding awaitOnly(String kind, Consumer<Finding> assertions) {
        return await(List.of(kind), assertions);
    }

    /** Waits until the findings are of exactly these kinds, and the first meets the assertions. */
    Finding await(List<String> kinds, Consumer<Finding> assertions) {
        AtomicReference<Finding> first = new AtomicReference<>();
        eventually().untilAsserted(() -> {
            List<Finding> all = now();
            assertThat(all.stream().map(Finding::kind)).as("%s", all).isEqualTo(kinds);
            assertions.accept(all.get(0));
            first.set(all.get(0));
        });
        return first.get();
    }

    void awaitNone() {
        eventually().untilAsserted(() -> assertThat(now()).isEmpty());
    }

    /** Makes the assertions on every report until the server's clock has moved so far. */
    void holdFor(long millis, Consumer<List<Finding>> assertions) {
        long until = answer().path("atMillis").asLong() + millis;
        eventually().until(() -> {
            boolean over = answer().path("atMillis").asLong() >= until;
            assertions.accept(now());
            return over;
        });
    }

    double raised(String kind) {
        return muster.metric("muster_findings_raised_total{kind=\"" + kind + "\"}");
    }

    /** The log is written by a thread of its own, so its lines are waited for. */
    void assertRaisedAndLogged(String kind, int times) {
        assertThat(raised(kind)).as(kind).isEqualTo(times);
        assertThat(muster.process().awaitLines(" WARN " + kind + " in job ", times))
                .hasSize(times);
    }

    private JsonNode answer() {
        return muster.getJson("/api/v1/findings");
    }
}
