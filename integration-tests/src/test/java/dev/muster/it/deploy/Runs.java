package dev.muster.it.deploy;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** Reads a store's runs from the API. A launcher can succeed without Muster, so only these show that it was used. */
final class Runs {
    private Runs() {}

    /** How many ranks each run had that formed after the run with this number, oldest first. */
    static List<Integer> formedSizes(JsonNode store, long afterNumber) {
        return all(store)
                .filter(run -> number(run) > afterNumber && run.hasNonNull("formedAtMillis"))
                .sorted(Comparator.comparingLong(Runs::number))
                .map(run -> run.get("peakMembers").asInt())
                .toList();
    }

    static long lastNumber(JsonNode store) {
        return all(store).mapToLong(Runs::number).max().orElse(0);
    }

    private static Stream<JsonNode> all(JsonNode store) {
        return Stream.concat(
                store.get("timeline").valueStream(), store.get("runs").valueStream());
    }

    private static long number(JsonNode run) {
        return run.get("number").asLong();
    }
}
