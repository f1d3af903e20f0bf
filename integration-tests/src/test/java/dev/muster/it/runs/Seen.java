package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.MusterProcess;
import java.util.List;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** What a server's API shows of its default store. */
record Seen(MusterProcess muster) {
    JsonNode store() {
        return muster.getJson("/api/v1/stores/default");
    }

    /** The default group's runs, ended or not. */
    List<JsonNode> runs() {
        JsonNode store = store();
        return Stream.concat(
                        store.get("timeline").valueStream(), store.get("runs").valueStream())
                .filter(run -> run.get("prefix").asString().isEmpty())
                .toList();
    }

    List<Integer> sizes() {
        return runs().stream().map(run -> run.get("peakMembers").asInt()).toList();
    }

    /** Waits until so many connections are blocked, on one of these ranks' addresses if any is named. */
    void awaitWaiters(int count, int... awaitedRank) {
        eventually(count + " workers wait")
                .until(() -> store().findValues("waiting").stream()
                                .filter(wait -> wait.has("key"))
                                .filter(wait -> awaitedRank.length == 0
                                        || wait.get("awaitedRank").asInt(-1) == awaitedRank[0])
                                .count()
                        == count);
    }

    void awaitConnections(int count) {
        eventually(count + " connections are left")
                .until(() -> store().get("connections").asInt() == count);
    }

    /** Every job has left, nothing of it remains, and none was fenced. */
    void assertEndedCleanly() {
        awaitConnections(0);
        assertThat(store().get("keys").asInt()).isZero();
        assertThat(store().get("runs")).isEmpty();
        assertThat(runs()).allMatch(run -> run.get("fenced").asInt() == 0);
    }
}
