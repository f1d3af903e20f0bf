package dev.muster.it.cluster;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The calls that {@code cluster/recorder.py} wrote down, each client's in order. */
record History(List<Call> calls) {
    static History read(Path folder) {
        List<Call> calls = new ArrayList<>();
        try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "*.history")) {
            for (Path file : files) {
                calls.addAll(ofClient(file.getFileName().toString().replace(".history", ""), Files.readAllLines(file)));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new History(calls);
    }

    /** The longest that a call took, among those that were under way between these times. */
    Duration longestCall(long from, long to) {
        return Duration.ofNanos(calls.stream()
                .filter(call -> call.ended() >= from && call.began() <= to)
                .mapToLong(call -> call.ended() - call.began())
                .max()
                .orElseThrow(() -> new AssertionError("no call was made between " + from + " and " + to)));
    }

    private static List<Call> ofClient(String client, List<String> lines) {
        List<Call> calls = new ArrayList<>();
        for (String line : lines) {
            JsonNode event = JsonMapper.shared().readTree(line);
            long at = event.get("at").asLong();
            if (event.has("answer")) {
                int number = event.get("call").asInt();
                calls.set(
                        number,
                        calls.get(number).answered(at, event.get("answer").asString()));
            } else {
                List<String> arguments = event.get("arguments")
                        .valueStream()
                        .map(JsonNode::asString)
                        .toList();
                calls.add(new Call(
                        client,
                        event.get("method").asString(),
                        event.get("key").asString(),
                        arguments,
                        at,
                        Call.NEVER,
                        null));
            }
        }
        return calls;
    }
}
