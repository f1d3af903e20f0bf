package dev.muster.internal.core.state;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Writes what {@link StateReader} reads, in the same order. A failure of the stream is an {@link UncheckedIOException}. */
public final class StateWriter {
    private final OutputStream out;
    private int rules = Rules.NEWEST;

    public StateWriter(OutputStream out) {
        this.out = out;
    }

    public static byte[] toBytes(Consumer<StateWriter> write) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        write.accept(new StateWriter(bytes));
        return bytes.toByteArray();
    }

    /** What follows must be readable by a release that knows only these {@link Rules}. */
    public StateWriter under(int version) {
        rules = version;
        return this;
    }

    public int rules() {
        return rules;
    }

    public StateWriter number(long value) {
        return raw(ByteBuffer.allocate(Long.BYTES).putLong(value).array());
    }

    public StateWriter integer(int value) {
        return number(value);
    }

    public StateWriter flag(boolean value) {
        return raw(new byte[] {(byte) (value ? 1 : 0)});
    }

    public StateWriter bytes(byte[] value) {
        return number(value.length).raw(value);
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

    private StateWriter raw(byte[] bytes) {
        try {
            out.write(bytes);
            return this;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
