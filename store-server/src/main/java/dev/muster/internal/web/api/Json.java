package dev.muster.internal.web.api;

import dev.muster.internal.explain.diagnosis.Ranks;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Locale;
import tools.jackson.core.StreamWriteFeature;
import tools.jackson.core.exc.JacksonIOException;
import tools.jackson.databind.json.JsonMapper;

/** Writes the API's records. */
public final class Json {
    private static final int MOST_RANGES = 10_000;

    private Json() {}

    /** It streams, and leaves the stream open. */
    public static void write(Record answer, OutputStream out) throws IOException {
        try {
            JsonMapper.shared()
                    .writer()
                    .withoutFeatures(StreamWriteFeature.AUTO_CLOSE_TARGET, StreamWriteFeature.AUTO_CLOSE_CONTENT)
                    .writeValue(out, answer);
        } catch (JacksonIOException e) {
            throw e.getCause();
        }
        out.write('\n');
    }

    public static String text(Record answer) {
        return JsonMapper.shared().writeValueAsString(answer);
    }

    public static String label(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    static String ranges(Ranks ranks) {
        return ranks.fold(MOST_RANGES);
    }
}
