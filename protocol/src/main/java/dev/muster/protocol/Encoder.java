package dev.muster.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** Turns messages into wire bytes. */
public final class Encoder {
    private static final int LARGEST_COPIED_BYTES = 4096;

    private Encoder() {}

    /** The exact number of bytes that {@link #encode(Reply, ByteBuf)} writes. */
    public static long size(Reply reply) {
        if (reply instanceof Reply.Status) {
            return 1;
        } else if (reply instanceof Reply.Value value) {
            return size(value.value());
        } else if (reply instanceof Reply.Count) {
            return Long.BYTES;
        } else if (reply instanceof Reply.Pong) {
            return Integer.BYTES;
        } else if (reply instanceof Reply.Values values) {
            long total = 0;
            for (Blob value : values.values()) {
                total += size(value);
            }
            return total;
        } else if (reply instanceof Reply.Popped popped) {
            return Long.BYTES + (popped.lengthBefore() > 0 ? size(popped.item()) : 0);
        }
        return Long.BYTES + sizeOfKeys(((Reply.Keys) reply).keys());
    }

    public static void encode(Reply reply, ByteBuf out) {
        if (reply instanceof Reply.Status status) {
            out.writeByte(status == Reply.Status.READY ? 0 : 1);
        } else if (reply instanceof Reply.Value value) {
            value.value().writeTo(out);
        } else if (reply instanceof Reply.Count count) {
            out.writeLongLE(count.value());
        } else if (reply instanceof Reply.Pong pong) {
            out.writeIntLE(pong.nonce());
        } else if (reply instanceof Reply.Values values) {
            for (Blob value : values.values()) {
                value.writeTo(out);
            }
        } else if (reply instanceof Reply.Popped popped) {
            out.writeLongLE(popped.lengthBefore());
            if (popped.lengthBefore() > 0) {
                popped.item().writeTo(out);
            }
        } else {
            writeCounted(((Reply.Keys) reply).keys(), out);
        }
    }

    /** The same bytes, read-only and on the heap. Large values are shared and not copied, so many readers cost little. */
    public static ByteBuf view(Reply reply) {
        List<ByteBuf> parts = new ArrayList<>(List.of(Unpooled.buffer(Long.BYTES)));
        if (reply instanceof Reply.Value value) {
            share(value.value(), parts);
        } else if (reply instanceof Reply.Values values) {
            values.values().forEach(value -> share(value, parts));
        } else {
            encode(reply, parts.get(0));
        }
        return Unpooled.wrappedBuffer(parts.toArray(ByteBuf[]::new)).asReadOnly();
    }

    private static void share(Blob value, List<ByteBuf> parts) {
        ByteBuf last = parts.get(parts.size() - 1);
        if (value.length() <= LARGEST_COPIED_BYTES) {
            value.writeTo(last);
        } else {
            last.writeLongLE(value.length());
            parts.add(value.view());
            parts.add(Unpooled.buffer(Long.BYTES));
        }
    }

    /** Throws {@link IllegalArgumentException} if the dialect lacks the operation. */
    public static void encode(Request request, Dialect dialect, ByteBuf out) {
        Operation operation = request.operation();
        if (!dialect.supports(operation)) {
            throw new IllegalArgumentException("dialect " + dialect + " has no " + operation);
        }
        out.writeByte(dialect.opcode(operation));
        switch (operation) {
            case VALIDATE -> out.writeIntLE(Dialect.MAGIC);
            case PING -> out.writeIntLE(((Request.Ping) request).nonce());
            case SET -> write(((Request.Set) request).key(), ((Request.Set) request).value(), out);
            case APPEND -> write(((Request.Append) request).key(), ((Request.Append) request).value(), out);
            case QUEUE_PUSH -> write(((Request.QueuePush) request).key(), ((Request.QueuePush) request).value(), out);
            case COMPARE_SET -> {
                Request.CompareSet swap = (Request.CompareSet) request;
                write(swap.key(), swap.expected(), out);
                swap.desired().writeTo(out);
            }
            case GET -> write(((Request.Get) request).key(), out);
            case DELETE_KEY -> write(((Request.DeleteKey) request).key(), out);
            case QUEUE_POP -> write(((Request.QueuePop) request).key(), out);
            case QUEUE_LEN -> write(((Request.QueueLen) request).key(), out);
            case ADD -> write(((Request.Add) request).key(), out).writeLongLE(((Request.Add) request).amount());
            case BARRIER ->
                write(((Request.Barrier) request).key(), out).writeLongLE(((Request.Barrier) request).size());
            case CHECK -> writeCounted(((Request.Check) request).keys(), out);
            case WAIT -> writeCounted(((Request.Wait) request).keys(), out);
            case MULTI_GET -> writeCounted(((Request.MultiGet) request).keys(), out);
            case MULTI_SET -> {
                Request.MultiSet batch = (Request.MultiSet) request;
                out.writeLongLE(batch.keys().size());
                for (int i = 0; i < batch.keys().size(); i++) {
                    write(batch.keys().get(i), batch.values().get(i), out);
                }
            }
            case NUM_KEYS, CANCEL_WAIT, LIST_KEYS -> {}
        }
    }

    static long sizeOfKeys(List<String> keys) {
        long total = 0;
        for (String key : keys) {
            total += Long.BYTES + key.length();
        }
        return total;
    }

    static void writeKeys(List<String> keys, ByteBuf out) {
        for (String key : keys) {
            write(key, out);
        }
    }

    private static long size(Blob value) {
        return (long) Long.BYTES + value.length();
    }

    private static void writeCounted(List<String> keys, ByteBuf out) {
        writeKeys(keys, out.writeLongLE(keys.size()));
    }

    private static void write(String key, Blob value, ByteBuf out) {
        value.writeTo(write(key, out));
    }

    private static ByteBuf write(String key, ByteBuf out) {
        return out.writeLongLE(key.length()).writeBytes(key.getBytes(StandardCharsets.ISO_8859_1));
    }
}
