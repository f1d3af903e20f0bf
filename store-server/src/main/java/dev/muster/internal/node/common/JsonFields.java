package dev.muster.internal.node.common;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.json.JsonFactory;

/** The top-level fields of a JSON object, as text. It streams, as loading Jackson's tree would hold up the first rank. */
public record JsonFields(Map<String, List<String>> values) {
    public static final JsonFactory JSON = new JsonFactory();

    /** Throws {@link tools.jackson.core.JacksonException} if it is not JSON. */
    public static JsonFields parse(String json) {
        Map<String, List<String>> values = new HashMap<>();
        try (JsonParser in = JSON.createParser(ObjectReadContext.empty(), json)) {
            List<String> field = new ArrayList<>();
            in.nextToken();
            for (JsonToken token = in.nextToken(); token != null; token = in.nextToken()) {
                if (token == JsonToken.PROPERTY_NAME) {
                    field = values.computeIfAbsent(in.currentName(), unused -> new ArrayList<>());
                } else if (token == JsonToken.START_OBJECT) {
                    in.skipChildren();
                } else if (token.isScalarValue() && token != JsonToken.VALUE_NULL) {
                    field.add(in.getString());
                }
            }
        }
        return new JsonFields(values);
    }

    public static JsonFields of(Map<String, String> variables) {
        Map<String, List<String>> values = new HashMap<>();
        variables.forEach((name, value) -> values.put(name, List.of(value)));
        return new JsonFields(values);
    }

    public boolean has(String name) {
        return !text(name).isEmpty();
    }

    /** Empty if it is null or absent. */
    public String text(String name) {
        List<String> all = list(name);
        return all.isEmpty() ? "" : all.get(0).strip();
    }

    /** Negative unless it is a whole number. */
    public int number(String name) {
        try {
            return has(name) ? Integer.parseInt(text(name)) : -1;
        } catch (NumberFormatException e) {
            return -1;
        }
    }

    public boolean flag(String name) {
        return text(name).equalsIgnoreCase("true");
    }

    public List<String> list(String name) {
        return values.getOrDefault(name, List.of());
    }
}
