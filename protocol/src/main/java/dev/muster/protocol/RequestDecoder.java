package dev.muster.protocol;

import dev.muster.protocol.BadRequestException.Kind;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * Turns one connection's bytes into requests, in whichever dialect the client speaks. Input may be split anywhere, and
 * no byte is parsed twice. Use it from one thread.
 */
public final class RequestDecoder implements AutoCloseable {
    public record Limits(int keyBytes, int valueBytes, int keysPerRequest) {}

    /** Told of the memory that half-received requests take. */
    public interface Meter {
        /** Called before the memory is allocated. Throw to refuse it. */
        void reserve(long bytes);

        void release(long bytes);
    }

    /** Up to here, 1.9 to 2.1 number their operations alike. */
    private static final int LAST_SHARED_OPCODE = 6;

    private final Limits limits;
    private final FieldReader fields;
    private @Nullable Opening opening;
    private @Nullable Dialect dialect;
    private boolean mayBe19;
    private boolean greeted;

    private @Nullable Operation operation;
    private @Nullable String key;
    private @Nullable Blob expected;
    private @Nullable KeyListReader list;

    public RequestDecoder(Limits limits, Meter meter) {
        this.limits = limits;
        this.fields = new FieldReader(limits, meter);
    }

    /** For bytes whose dialect is known, and need not begin with a greeting. */
    public RequestDecoder(Limits limits, Meter meter, Dialect dialect) {
        this(limits, meter);
        this.dialect = dialect;
    }

    /**
     * The next request, or null once all of {@code in} is consumed without completing one.
     *
     * @throws BadRequestException if the bytes are not a request within the limits
     */
    public @Nullable Request decode(ByteBuf in) {
        if (dialect != null) {
            return read(dialect, in);
        }
        Opening first = opening == null ? new Opening() : opening;
        Dialect recognised = first.read(in);
        if (recognised == null) {
            opening = first;
            return null;
        }
        opening = null;
        dialect = recognised;
        mayBe19 = recognised == Dialect.V2_1;
        Request request = read(recognised, first.consumed());
        return request != null ? request : read(recognised, in);
    }

    /** Null until the first bytes tell. A 1.9 to 2.0 client passes for 2.1 until it deletes a key. */
    public @Nullable Dialect dialect() {
        return dialect;
    }

    /**
     * Whether only silence can complete the request. DELETE_KEY of 1.9 to 2.0 has the same bytes as the first half of
     * 2.1's APPEND. If nothing more arrives for a while, call {@link #decodeSilence}.
     */
    public boolean awaitsSilence() {
        return mayBe19 && operation == Operation.APPEND && key != null;
    }

    /** Settles on the dialect of 1.9, and returns its DELETE_KEY. */
    public Request decodeSilence() {
        String deleted = key;
        if (deleted == null || !awaitsSilence()) {
            throw new IllegalStateException("no request is waiting for silence");
        }
        mayBe19 = false;
        dialect = Dialect.V1_9;
        close();
        return new Request.DeleteKey(deleted);
    }

    /** Drops any half-received request, and releases its memory to the meter. */
    @Override
    public void close() {
        if (list != null) {
            list.close();
            list = null;
        }
        operation = null;
        key = null;
        expected = null;
        fields.release();
    }

    private @Nullable Request read(Dialect spoken, ByteBuf in) {
        if (operation == null) {
            if (!in.isReadable()) {
                return null;
            }
            operation = operationOf(spoken, in.readUnsignedByte());
        }
        Request request = switch (operation) {
            case VALIDATE -> fields.readInteger(in, Integer.BYTES) ? new Request.Validate() : null;
            case PING -> fields.readInteger(in, Integer.BYTES) ? new Request.Ping((int) fields.integer()) : null;
            case NUM_KEYS -> new Request.NumKeys();
            case CANCEL_WAIT -> new Request.CancelWait();
            case LIST_KEYS -> new Request.ListKeys();
            case CHECK, WAIT, MULTI_GET, MULTI_SET -> readList(operation, in);
            default -> readKeyed(operation, in);
        };
        if (request != null) {
            greeted = true;
            close();
        }
        return request;
    }

    private Operation operationOf(Dialect spoken, int opcode) {
        Operation found = spoken.operation(opcode);
        if (found == null || (found == Operation.VALIDATE && greeted)) {
            throw new BadRequestException(Kind.UNKNOWN_OPERATION, "it sent the unexpected opcode " + opcode);
        }
        if (mayBe19 && opcode > LAST_SHARED_OPCODE && found != Operation.APPEND) {
            mayBe19 = false;
        }
        return found;
    }

    private @Nullable Request readList(Operation reading, ByteBuf in) {
        if (list == null) {
            if (!fields.readInteger(in, Long.BYTES)) {
                return null;
            }
            list = new KeyListReader(fields, limits, fields.integer());
        }
        if (!(reading == Operation.MULTI_SET ? list.readPairs(in) : list.readKeys(in))) {
            return null;
        }
        return switch (reading) {
            case CHECK -> new Request.Check(list.keys());
            case WAIT -> new Request.Wait(list.keys());
            case MULTI_GET -> new Request.MultiGet(list.keys());
            default -> new Request.MultiSet(list.keys(), list.values());
        };
    }

    private @Nullable Request readKeyed(Operation reading, ByteBuf in) {
        if (key == null) {
            key = fields.readKey(in);
            if (key == null) {
                return null;
            }
        }
        return switch (reading) {
            case GET -> new Request.Get(key);
            case DELETE_KEY -> new Request.DeleteKey(key);
            case QUEUE_POP -> new Request.QueuePop(key);
            case QUEUE_LEN -> new Request.QueueLen(key);
            case ADD -> fields.readInteger(in, Long.BYTES) ? new Request.Add(key, fields.integer()) : null;
            case BARRIER -> fields.readInteger(in, Long.BYTES) ? new Request.Barrier(key, fields.integer()) : null;
            default -> readValued(reading, key, in);
        };
    }

    private @Nullable Request readValued(Operation reading, String name, ByteBuf in) {
        if (reading == Operation.APPEND && in.isReadable()) {
            mayBe19 = false;
        }
        if (reading == Operation.COMPARE_SET && expected == null) {
            expected = fields.readValue(in);
            if (expected == null) {
                return null;
            }
        }
        Blob value = fields.readValue(in);
        if (value == null) {
            return null;
        } else if (expected != null) {
            return new Request.CompareSet(name, expected, value);
        }
        return switch (reading) {
            case SET -> new Request.Set(name, value);
            case APPEND -> new Request.Append(name, value);
            default -> new Request.QueuePush(name, value);
        };
    }
}
