package dev.muster.protocol;

import dev.muster.protocol.BadRequestException.Kind;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads one request's list of keys, or of keys with values, and resumes at the byte where the input ran out. */
final class KeyListReader {
    private final FieldReader fields;
    private final RequestDecoder.Limits limits;
    private final int count;
    private List<String> keys = new ArrayList<>(1);
    private List<Blob> values = List.of();
    private @Nullable KnownKeyList candidate;
    private int matchedBytes;
    private boolean started;
    private boolean triedLate;

    KeyListReader(FieldReader fields, RequestDecoder.Limits limits, long count) {
        if (count < 0 || count > limits.keysPerRequest()) {
            throw new BadRequestException(
                    Kind.TOO_MANY_KEYS,
                    "it announced " + Long.toUnsignedString(count) + " keys in one request; the limit is "
                            + limits.keysPerRequest());
        }
        this.fields = fields;
        this.limits = limits;
        this.count = (int) count;
    }

    boolean readKeys(ByteBuf in) {
        if (!started) {
            started = true;
            candidate = KnownKeyList.borrow(count, limits);
        } else if (candidate == null && !triedLate && keys.size() < count) {
            if (!decodeKey(in)) {
                return false;
            }
            joinKnownList();
        }
        KnownKeyList known = candidate;
        if (known != null) {
            int length = Math.min(in.readableBytes(), known.wireBytes() - matchedBytes);
            if (known.matches(matchedBytes, in, length)) {
                in.skipBytes(length);
                matchedBytes += length;
                if (matchedBytes < known.wireBytes()) {
                    return false;
                }
                keys = known.keys();
                close();
                return true;
            }
            close();
            decodeKeys(known.prefix(matchedBytes));
        }
        if (!decodeKeys(in)) {
            return false;
        }
        keys = count == 1 ? List.of(keys.get(0)) : List.copyOf(keys);
        KnownKeyList.remember(keys, limits);
        return true;
    }

    boolean readPairs(ByteBuf in) {
        if (!started) {
            started = true;
            values = new ArrayList<>();
        }
        while (values.size() < count) {
            if (keys.size() == values.size() && !decodeKey(in)) {
                return false;
            }
            Blob value = fields.readValue(in);
            if (value == null) {
                return false;
            }
            values.add(value);
        }
        return true;
    }

    List<String> keys() {
        return keys;
    }

    List<Blob> values() {
        return values;
    }

    void close() {
        if (candidate != null) {
            candidate.giveBack();
            candidate = null;
        }
    }

    /** Long lists arrive in pieces, so another connection may have finished this one meanwhile. Call between keys. */
    private void joinKnownList() {
        int last = keys.size() - 1;
        candidate = KnownKeyList.borrow(count, limits);
        if (candidate != null && candidate.keys().get(last).equals(keys.get(last))) {
            triedLate = true;
            if (candidate.keys().subList(0, keys.size()).equals(keys)) {
                matchedBytes = (int) Encoder.sizeOfKeys(keys);
                keys = new ArrayList<>(1);
                fields.release();
                return;
            }
        }
        close();
    }

    private boolean decodeKeys(ByteBuf in) {
        while (keys.size() < count) {
            if (!decodeKey(in)) {
                return false;
            }
        }
        return true;
    }

    private boolean decodeKey(ByteBuf in) {
        String key = fields.readKey(in);
        return key != null && keys.add(key);
    }
}
