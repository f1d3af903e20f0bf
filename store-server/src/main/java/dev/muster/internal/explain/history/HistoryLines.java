package dev.muster.internal.explain.history;

import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The lines of the history file. Each is a JSON object that begins with the format's version. */
final class HistoryLines {
    private static final int VERSION = 1;
    private static final String START = "{\"version\":";

    @JsonPropertyOrder("version")
    record Line(int version, @JsonUnwrapped PastRun run) {}

    private HistoryLines() {}

    static byte[] write(PastRun run) {
        return (JsonMapper.shared().writeValueAsString(new Line(VERSION, run)) + "\n").getBytes(StandardCharsets.UTF_8);
    }

    /** Adds the runs to the history, and returns how many lines were damaged. It throws if the text is not this release's to change. */
    static int read(String text, History history) throws IOException {
        List<String> lines = text.replace("\uFEFF", "")
                .lines()
                .map(String::strip)
                .filter(line -> !line.isEmpty())
                .toList();
        int damaged = 0;
        for (String line : lines) {
            damaged += restore(line, history) ? 0 : 1;
        }
        // A crash may tear the only line, and may leave zeros in its place.
        boolean isTorn = lines.size() == 1
                && START.startsWith(
                        lines.get(0).replace("\0", "").replaceFirst("(?s)(?<=:)\\d+(,\"?|,\"id?|,\"id\".*)?$", ""));
        if (damaged > 0 && damaged == lines.size() && !isTorn) {
            throw new IOException("it holds something other than Muster's history");
        }
        return damaged;
    }

    private static boolean restore(String line, History history) throws IOException {
        try {
            JsonNode fields = JsonMapper.shared().readTree(line);
            int version = fields.path("version").asInt(0);
            if (version > VERSION) {
                throw new IOException("it has format " + version + ", from a newer Muster; this one reads " + VERSION);
            }
            return version == VERSION && history.restore(JsonMapper.shared().treeToValue(fields, PastRun.class));
        } catch (JacksonException damaged) {
            return false;
        }
    }
}
