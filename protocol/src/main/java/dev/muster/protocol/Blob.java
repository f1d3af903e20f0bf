package dev.muster.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A value whose bytes never change. Its text form hides them, so that no log can leak one. */
public final class Blob {
    public static final Blob EMPTY = new Blob(new byte[0], 0);

    private static final int LARGEST_ARRAY = Integer.MAX_VALUE - 8;

    private final byte[] array;
    private final int length;
    private boolean spareTaken;

    Blob(byte[] array, int length) {
        this.array = array;
        this.length = length;
    }

    public static Blob of(byte[] bytes) {
        return new Blob(bytes.clone(), bytes.length);
    }

    public static Blob of(String text) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        return new Blob(bytes, bytes.length);
    }

    /** Takes this many bytes from the buffer. */
    public static Blob read(ByteBuf in, int length) {
        byte[] bytes = new byte[length];
        in.readBytes(bytes);
        return new Blob(bytes, length);
    }

    public int length() {
        return length;
    }

    /** The bytes of memory behind this value, spare room included. */
    public int capacity() {
        return array.length;
    }

    public byte byteAt(int index) {
        return array[Objects.checkIndex(index, length)];
    }

    public byte[] toByteArray() {
        return Arrays.copyOf(array, length);
    }

    /** The capacity that {@link #append} would give for a tail of this length. */
    public int capacityAfterAppending(int tailLength) {
        int needed = Math.addExact(length, tailLength);
        return fitsInSpare(tailLength) ? array.length : (int) Math.min(LARGEST_ARRAY, needed + needed / 4L);
    }

    /** This value followed by another. A chain of appends takes linear time. Not safe to call from two threads. */
    public Blob append(Blob tail) {
        if (tail.length == 0) {
            return this;
        }
        byte[] target = array;
        if (fitsInSpare(tail.length)) {
            spareTaken = true;
        } else {
            target = new byte[capacityAfterAppending(tail.length)];
            System.arraycopy(array, 0, target, 0, length);
        }
        System.arraycopy(tail.array, 0, target, length, tail.length);
        return new Blob(target, length + tail.length);
    }

    private boolean fitsInSpare(int tailLength) {
        return tailLength == 0 || (!spareTaken && tailLength <= array.length - length);
    }

    /** Appends the bytes alone, without their length. */
    public ByteBuf copyTo(ByteBuf out) {
        return out.writeBytes(array, 0, length);
    }

    ByteBuf view() {
        return Unpooled.wrappedBuffer(array, 0, length);
    }

    void writeTo(ByteBuf out) {
        out.writeLongLE(length).writeBytes(array, 0, length);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Blob blob && Arrays.equals(array, 0, length, blob.array, 0, blob.length);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(toByteArray());
    }

    @Override
    public String toString() {
        return "<" + length + " bytes>";
    }
}
