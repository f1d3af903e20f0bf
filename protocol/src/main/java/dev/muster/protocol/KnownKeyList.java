package dev.muster.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A long list of keys that this thread decoded lately. In an all-gather every rank sends the same list; comparing bytes
 * is far cheaper than decoding them, and all ranks then share one list.
 */
final class KnownKeyList {
    private static final int FEWEST_KEYS = 16;
    /** No budget counts these lists, so they must be few and small. */
    private static final int MOST_BYTES = 3 << 20;

    private static final int KEY_OVERHEAD_BYTES = 40;
    private static final int MOST_LISTS = 3;
    private static final ThreadLocal<List<KnownKeyList>> RECENT = ThreadLocal.withInitial(ArrayList::new);

    private final List<String> keys;
    private final RequestDecoder.Limits limits;
    private final byte[] wire;
    private int borrowers;

    private KnownKeyList(List<String> keys, RequestDecoder.Limits limits, int wireBytes) {
        this.keys = keys;
        this.limits = limits;
        this.wire = new byte[wireBytes];
        Encoder.writeKeys(keys, Unpooled.wrappedBuffer(wire).clear());
    }

    /** The newest list with this many keys, if any. Hand it back with {@link #giveBack}. */
    static @Nullable KnownKeyList borrow(int count, RequestDecoder.Limits limits) {
        if (count >= FEWEST_KEYS) {
            for (KnownKeyList known : RECENT.get()) {
                if (known.keys.size() == count && known.limits.equals(limits)) {
                    known.borrowers++;
                    return known;
                }
            }
        }
        return null;
    }

    static void remember(List<String> keys, RequestDecoder.Limits limits) {
        if (keys.size() < FEWEST_KEYS) {
            return;
        }
        long wireBytes = Encoder.sizeOfKeys(keys);
        if (2 * wireBytes + (long) KEY_OVERHEAD_BYTES * keys.size() > MOST_BYTES) {
            return;
        }
        // A borrowed list stays, or stalled clients could each pin one that nothing counts.
        List<KnownKeyList> recent = RECENT.get();
        for (int i = recent.size() - 1; i >= 0 && recent.size() == MOST_LISTS; i--) {
            if (recent.get(i).borrowers == 0) {
                recent.remove(i);
            }
        }
        if (recent.size() < MOST_LISTS) {
            recent.add(0, new KnownKeyList(keys, limits, (int) wireBytes));
        }
    }

    void giveBack() {
        borrowers--;
    }

    List<String> keys() {
        return keys;
    }

    int wireBytes() {
        return wire.length;
    }

    /** Whether the next {@code length} bytes of {@code in} are this list's, from {@code offset} on. */
    boolean matches(int offset, ByteBuf in, int length) {
        return in.nioBuffer(in.readerIndex(), length).equals(ByteBuffer.wrap(wire, offset, length));
    }

    ByteBuf prefix(int length) {
        return Unpooled.wrappedBuffer(wire, 0, length);
    }
}
