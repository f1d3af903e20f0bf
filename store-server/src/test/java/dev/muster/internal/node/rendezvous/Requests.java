package dev.muster.internal.node.rendezvous;

import dev.muster.internal.node.common.JsonFields;
import java.util.Arrays;
import java.util.stream.Collectors;

/** Builds what a hook would send, from words such as {@code rank=1 size=4}. */
public final class Requests {
    private Requests() {}

    static StoreRequest at(String host, String words) {
        return new StoreRequest(fields("host=" + host + " port=29500 " + words));
    }

    public static JsonFields fields(String words) {
        return JsonFields.of(Arrays.stream(words.split(" "))
                .filter(word -> !word.isEmpty())
                .map(word -> word.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1])));
    }
}
