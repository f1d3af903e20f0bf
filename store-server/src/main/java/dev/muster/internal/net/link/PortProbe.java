package dev.muster.internal.net.link;

import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How an agent asks who holds a store's port: a {@code check} of a reserved key. PyTorch's server says that the key is
 * absent, and is none the worse. Muster gives a {@link PortAnswer}.
 *
 * @param asker the id of the agent's command, of {@link #ASKER_CHARS} characters
 * @param forRank whether it asks for a rank, which would take a seat
 */
public record PortProbe(String asker, boolean forRank) {
    public static final int ASKER_CHARS = 12;

    private static final String KEY = "muster/who-holds-this-port/";
    private static final int TAIL_BYTES = ASKER_CHARS + 1;

    /** What a probe begins with, in each dialect. */
    private static final List<ByteBuf> HEADS = Stream.of(Dialect.values())
            .map(dialect -> new PortProbe("0".repeat(ASKER_CHARS), false).toBytes(dialect))
            .map(bytes -> Unpooled.wrappedBuffer(bytes, 0, bytes.length - TAIL_BYTES))
            .toList();

    /** In the dialect of the PyTorch that is to use the port. */
    public byte[] toBytes(Dialect dialect) {
        ByteBuf out = Unpooled.buffer();
        if (dialect == Dialect.V2_2) {
            Encoder.encode(new Request.Validate(), dialect, out);
        }
        Encoder.encode(new Request.Check(List.of(KEY + asker + (forRank ? 'r' : 'c'))), dialect, out);
        return ByteBufUtil.getBytes(out);
    }

    /** The probe that a connection's first bytes are, or null. It consumes nothing. */
    public static @Nullable PortProbe in(ByteBuf first) {
        for (ByteBuf head : HEADS) {
            if (first.readableBytes() == head.readableBytes() + TAIL_BYTES && agree(first, head)) {
                String tail = first.toString(first.writerIndex() - TAIL_BYTES, TAIL_BYTES, StandardCharsets.ISO_8859_1);
                return new PortProbe(tail.substring(0, ASKER_CHARS), tail.endsWith("r"));
            }
        }
        return null;
    }

    /** Whether more bytes could make these a probe. No whole request of PyTorch's can, so no client is kept waiting. */
    public static boolean mayBegin(ByteBuf first) {
        return HEADS.stream()
                .anyMatch(head -> first.readableBytes() < head.readableBytes() + TAIL_BYTES && agree(first, head));
    }

    private static boolean agree(ByteBuf first, ByteBuf head) {
        return ByteBufUtil.equals(
                first, first.readerIndex(), head, 0, Math.min(first.readableBytes(), head.readableBytes()));
    }
}
