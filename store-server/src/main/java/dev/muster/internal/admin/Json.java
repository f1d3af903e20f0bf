package dev.muster.internal.admin;

import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.StreamWriteFeature;
import tools.jackson.core.exc.JacksonIOException;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.json.JsonMapper;

/** Streams the fields of JSON objects. Its lists cannot be written without a bound. */
final class Json {
    static final JsonFactory FACTORY = JsonFactory.builder()
            .disable(StreamWriteFeature.AUTO_CLOSE_TARGET)
            .disable(StreamWriteFeature.AUTO_CLOSE_CONTENT)
            .build();

    private final JsonGenerator out;

    private Json(JsonGenerator out) {
        this.out = out;
    }

    static void writeObject(OutputStream stream, Consumer<Json> fields) throws IOException {
        try (JsonGenerator out = FACTORY.createGenerator(ObjectWriteContext.empty(), stream)) {
            out.writeStartObject();
            fields.accept(new Json(out));
            out.writeEndObject();
            out.writeRaw('\n');
        } catch (JacksonIOException e) {
            throw new IOException(e);
        }
    }

    static String label(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    Json put(String name, @Nullable String value) {
        out.writeStringProperty(name, value);
        return this;
    }

    Json put(String name, @Nullable Number value) {
        if (value == null) {
            out.writeNullProperty(name);
        } else {
            out.writeNumberProperty(name, value.longValue());
        }
        return this;
    }

    Json put(String name, boolean value) {
        out.writeBooleanProperty(name, value);
        return this;
    }

    Json put(String name, int[] values) {
        out.writeName(name);
        out.writeArray(values, 0, values.length);
        return this;
    }

    <T> Json object(String name, @Nullable T value, Consumer<T> fields) {
        if (value == null) {
            out.writeNullProperty(name);
        } else {
            out.writeObjectPropertyStart(name);
            fields.accept(value);
            out.writeEndObject();
        }
        return this;
    }

    /** Writes the first items as objects, then {@code <name>Cut}. */
    <T> Json list(String name, List<T> items, int limit, Consumer<T> fields) {
        return list(name, items.subList(0, Math.min(limit, items.size())), items.size() > limit, fields);
    }

    /** For records whose components are the fields. The list has been bounded already. */
    Json records(String name, List<? extends Record> items, boolean cut) {
        out.writeArrayPropertyStart(name);
        items.forEach(item -> out.writeRawValue(JsonMapper.shared().writeValueAsString(item)));
        out.writeEndArray();
        return put(name + "Cut", cut);
    }

    /** Each of its components as a field. */
    Json fieldsOf(Record record) {
        JsonMapper.shared()
                .valueToTree(record)
                .properties()
                .forEach(field -> out.writeName(field.getKey())
                        .writeRawValue(field.getValue().toString()));
        return this;
    }

    /** For a list that has been bounded already. */
    <T> Json list(String name, List<T> items, boolean cut, Consumer<T> fields) {
        out.writeArrayPropertyStart(name);
        for (T item : items) {
            out.writeStartObject();
            fields.accept(item);
            out.writeEndObject();
        }
        out.writeEndArray();
        return put(name + "Cut", cut);
    }
}
