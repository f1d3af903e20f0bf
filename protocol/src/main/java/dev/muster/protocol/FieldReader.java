package dev.muster.protocol;

import dev.muster.protocol.BadRequestException.Kind;
import io.netty.buffer.ByteBuf;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Reads integers, keys and values that may be split at any byte. Memory follows bytes received, never a length. */
final class FieldReader {
    /** A request this small is not reported to the meter, which keeps the common case cheap. */
    private static final int UNMETERED_BYTES = 1024;

    private static final int METER_STEP_BYTES = 4096;
    private static final int OBJECT_OVERHEAD_BYTES = 48;
    /** A first key this long is not a key that is too long, but some other protocol. */
    private static final long ABSURD_KEY_BYTES = 1 << 24;

    private static final byte[] NOTHING = new byte[0];

    private final RequestDecoder.Limits limits;
    private final RequestDecoder.Meter meter;

    private long integer;
    private int integerBytesRead;
    private int announced = -1;
    private byte[] body = NOTHING;
    private int bodyBytesRead;
    private long heldBytes;
    private long meteredBytes;

    FieldReader(RequestDecoder.Limits limits, RequestDecoder.Meter meter) {
        this.limits = limits;
        this.meter = meter;
    }

    /** Whether the little-endian integer is now whole, and so in {@link #integer()}. */
    boolean readInteger(ByteBuf in, int width) {
        if (integerBytesRead == 0) {
            if (in.readableBytes() >= width) {
                integer = width == Long.BYTES ? in.readLongLE() : in.readUnsignedIntLE();
                return true;
            }
            integer = 0;
        }
        while (integerBytesRead < width && in.isReadable()) {
            integer |= (long) in.readUnsignedByte() << (Byte.SIZE * integerBytesRead++);
        }
        if (integerBytesRead < width) {
            return false;
        }
        integerBytesRead = 0;
        return true;
    }

    long integer() {
        return integer;
    }

    @Nullable
    String readKey(ByteBuf in) {
        if (!readLength(in, limits.keyBytes(), Kind.KEY_TOO_LONG)) {
            return null;
        } else if (bodyBytesRead > 0 || in.readableBytes() < announced) {
            byte[] bytes = readBody(in);
            return bytes == null ? null : new String(bytes, StandardCharsets.ISO_8859_1);
        }
        hold(announced);
        String key = in.readString(announced, StandardCharsets.ISO_8859_1);
        announced = -1;
        return key;
    }

    @Nullable
    Blob readValue(ByteBuf in) {
        byte[] bytes = readLength(in, limits.valueBytes(), Kind.VALUE_TOO_LARGE) ? readBody(in) : null;
        return bytes == null ? null : new Blob(bytes, bytes.length);
    }

    /** Ends a request: what was read for it is no longer the decoder's to account for. */
    void release() {
        body = NOTHING;
        heldBytes = 0;
        if (meteredBytes > 0) {
            meter.release(meteredBytes);
            meteredBytes = 0;
        }
    }

    private boolean readLength(ByteBuf in, int limit, Kind overLimit) {
        if (announced < 0) {
            if (!readInteger(in, Long.BYTES)) {
                return false;
            }
            if (integer < 0 || integer > limit) {
                throw tooLong(limit, overLimit);
            }
            announced = (int) integer;
            hold(OBJECT_OVERHEAD_BYTES);
        }
        return true;
    }

    private byte @Nullable [] readBody(ByteBuf in) {
        int arrived = Math.min(in.readableBytes(), announced - bodyBytesRead);
        if (bodyBytesRead + arrived > body.length) {
            // The sizes are the value's, halved. Doubling up from the first piece could end with a copy between
            // two arrays of nearly the value's size.
            int capacity = announced;
            while (capacity / 2 >= bodyBytesRead + arrived) {
                capacity /= 2;
            }
            grow(capacity);
        }
        in.readBytes(body, bodyBytesRead, arrived);
        bodyBytesRead += arrived;
        if (bodyBytesRead < announced) {
            return null;
        }
        byte[] whole = body;
        body = NOTHING;
        bodyBytesRead = 0;
        announced = -1;
        return whole;
    }

    private BadRequestException tooLong(int limit, Kind kind) {
        boolean isKey = kind == Kind.KEY_TOO_LONG;
        String message = "it announced a " + (isKey ? "key" : "value") + " of " + Long.toUnsignedString(integer)
                + " bytes; the limit is " + limit;
        boolean absurd = isKey && Long.compareUnsigned(integer, ABSURD_KEY_BYTES) > 0;
        return new BadRequestException(absurd ? Kind.NOT_PYTORCH : kind, message);
    }

    private void grow(int capacity) {
        // Both arrays are alive during the copy.
        hold(capacity);
        int before = body.length;
        body = before == 0 ? new byte[capacity] : Arrays.copyOf(body, capacity);
        heldBytes -= before;
        if (before > METER_STEP_BYTES) {
            meter.release(before);
            meteredBytes -= before;
        }
    }

    private void hold(int bytes) {
        heldBytes += bytes;
        long owed = heldBytes - UNMETERED_BYTES - meteredBytes;
        if (owed > 0) {
            meter.reserve(owed + METER_STEP_BYTES);
            meteredBytes += owed + METER_STEP_BYTES;
        }
    }
}
