package dev.muster.internal.net.link;

import io.netty.handler.codec.http.HttpHeaders;
import java.util.Arrays;

/** What a link outlives. The server says which, when it takes a connection. */
public enum Survival {
    /** It ends with its connection, as one to another agent does. */
    NOTHING("false"),
    /** It outlives resets and partitions, but not its server. A close in good order ends it. */
    RESETS("resets"),
    /** It outlives its connections and its server, which has a data folder. */
    OUTAGES("true");

    private static final String HEADER = "muster-resumable";

    private final String word;

    Survival(String word) {
        this.word = word;
    }

    public static Survival in(HttpHeaders headers) {
        return Arrays.stream(values())
                .filter(survival -> headers.contains(HEADER, survival.word, false))
                .findAny()
                .orElse(NOTHING);
    }

    public void addTo(HttpHeaders headers) {
        headers.set(HEADER, word);
    }
}
