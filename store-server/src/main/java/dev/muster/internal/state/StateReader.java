package dev.muster.internal.state;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reads what {@link StateWriter} wrote. */
public final class StateReader {
    private final ByteBuffer bytes;

    public StateReader(byte[] bytes) {
        this.bytes = ByteBuffer.wrap(bytes);
    }

    public long number() {
        return bytes.getLong();
    }

    public int integer() {
        return Math.toIntExact(number());
    }

    public boolean flag() {
        return bytes.get() != 0;
    }

    public byte[] bytes() {
        byte[] value = new byte[Objects.checkIndex(integer(), bytes.remaining() + 1)];
        bytes.get(value);
        return value;
    }

    public String text() {
        return new String(bytes(), StandardCharsets.ISO_8859_1);
    }

    public String unicode() {
        return new String(bytes(), StandardCharsets.UTF_8);
    }

    public <T> @Nullable T optional(Supplier<T> read) {
        return flag() ? read.get() : null;
    }

    public void each(Runnable readOne) {
        for (long left = number(); left > 0; left--) {
            readOne.run();
        }
    }

    public <T> List<T> list(Supplier<T> read) {
        List<T> items = new ArrayList<>();
        each(() -> items.add(read.get()));
        return items;
    }
}
