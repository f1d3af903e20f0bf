package dev.muster.internal.state;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Writes what {@link StateReader} reads, in the same order. */
public final class StateWriter {
    private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

    public StateWriter number(long value) {
        bytes.writeBytes(ByteBuffer.allocate(Long.BYTES).putLong(value).array());
        return this;
    }

    public StateWriter integer(int value) {
        return number(value);
    }

    public StateWriter flag(boolean value) {
        bytes.write(value ? 1 : 0);
        return this;
    }

    public StateWriter bytes(byte[] value) {
        number(value.length);
        bytes.writeBytes(value);
        return this;
    }

    /** Keys hold one char for each byte that the client sent. */
    public StateWriter text(String value) {
        return bytes(value.getBytes(StandardCharsets.ISO_8859_1));
    }

    public StateWriter unicode(String value) {
        return bytes(value.getBytes(StandardCharsets.UTF_8));
    }

    public <T> StateWriter optional(@Nullable T value, Consumer<T> write) {
        flag(value != null);
        if (value != null) {
            write.accept(value);
        }
        return this;
    }

    /** The collection's order must not depend on hashes, or two equal stores would give different bytes. */
    public <T> StateWriter each(Collection<T> items, Consumer<T> write) {
        number(items.size());
        items.forEach(write);
        return this;
    }

    public byte[] toByteArray() {
        return bytes.toByteArray();
    }
}
