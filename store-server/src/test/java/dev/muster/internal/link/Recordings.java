package dev.muster.internal.link;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;

final class Recordings {
    private Recordings() {}

    /** The file's lines, without comments. */
    static List<String> lines(String name) throws IOException {
        try (InputStream in = Recordings.class.getResourceAsStream("/link/" + name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8)
                    .lines()
                    .map(line -> line.replaceAll("#.*", "").strip())
                    .filter(line -> !line.isEmpty())
                    .toList();
        }
    }
}
