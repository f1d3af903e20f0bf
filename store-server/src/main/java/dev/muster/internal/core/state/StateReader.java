package dev.muster.internal.core.state;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reads what {@link StateWriter} wrote. */
public final class StateReader {
    private final DataInputStream in;
    private final int mostBytes;
    private int rules = Rules.NEWEST;

    public StateReader(byte[] bytes) {
        this.in = new DataInputStream(new ByteArrayInputStream(bytes));
        this.mostBytes = bytes.length;
    }

    /** Lengths are trusted, so check the stream's checksum first. Its failure is an {@link UncheckedIOException}. */
    public StateReader(InputStream in) {
        this.in = new DataInputStream(in);
        this.mostBytes = Integer.MAX_VALUE;
    }

    /** What follows was written under these {@link Rules}, and is migrated as it is read. */
    public void under(int version) {
        rules = version;
    }

    public int rules() {
        return rules;
    }

    public long number() {
        return ByteBuffer.wrap(raw(Long.BYTES)).getLong();
    }

    public int integer() {
        return Math.toIntExact(number());
    }

    public boolean flag() {
        return raw(1)[0] != 0;
    }

    public byte[] bytes() {
        return raw(integer());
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

    private byte[] raw(int length) {
        try {
            byte[] bytes = new byte[Math.min(length, mostBytes)];
            in.readFully(bytes);
            return bytes;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
