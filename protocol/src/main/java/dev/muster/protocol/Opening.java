package dev.muster.protocol;

import dev.muster.protocol.BadRequestException.Kind;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Recognises a connection's dialect from its first bytes. */
final class Opening {
    /** Read as an old SET, this would announce a key of a gigabyte. */
    private static final byte[] VALIDATE = {0, (byte) 0xCE, (byte) 0xF7, (byte) 0x85, 0x3C};
    /** 1.8 always starts by counting itself. In 1.9 to 2.1 these bytes are a GET, which never comes first. */
    private static final byte[] ADD_INIT_OF_1_8 = {2, 5, 0, 0, 0, 0, 0, 0, 0, 'i', 'n', 'i', 't', '/'};

    private static final int LAST_OLD_FIRST_OPCODE = 10;
    private static final int TLS_HANDSHAKE = 0x16;

    private final byte[] seen = new byte[ADD_INIT_OF_1_8.length];
    private int count;

    /** Reads no more than it needs. 1.9 to 2.1 open alike, and are all reported as 2.1. */
    @Nullable
    Dialect read(ByteBuf in) {
        while (in.isReadable()) {
            seen[count++] = in.readByte();
            int first = seen[0] & 0xFF;
            if (first > LAST_OLD_FIRST_OPCODE) {
                throw foreign(first);
            } else if (begins(VALIDATE)) {
                if (count == VALIDATE.length) {
                    return Dialect.V2_2;
                }
            } else if (!begins(ADD_INIT_OF_1_8)) {
                return Dialect.V2_1;
            } else if (count == ADD_INIT_OF_1_8.length) {
                return Dialect.V1_8;
            }
        }
        return null;
    }

    /** The bytes read so far. They end at or before the end of the first request. */
    ByteBuf consumed() {
        return Unpooled.wrappedBuffer(seen, 0, count);
    }

    private boolean begins(byte[] pattern) {
        return count <= pattern.length && Arrays.equals(seen, 0, count, pattern, 0, count);
    }

    private static BadRequestException foreign(int first) {
        // The initials of HTTP's methods.
        if ("CDGHOPT".indexOf(first) >= 0) {
            return new BadRequestException(Kind.HTTP, "it sent HTTP");
        }
        String what = switch (first) {
            case TLS_HANDSHAKE -> "TLS";
            case 'S' -> "SSH";
            default -> "bytes that no PyTorch client sends";
        };
        return new BadRequestException(Kind.NOT_PYTORCH, "it sent " + what);
    }
}
