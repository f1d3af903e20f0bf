package dev.muster.internal.core.torch;

import dev.muster.protocol.Blob;
import java.nio.charset.StandardCharsets;
import java.util.Base64;

/** How a c10d rendezvous stands. Its agents keep that in one key, as a pickle in base 64, which is searched and never run. */
public enum RendezvousState {
    /** It has fewer nodes than the least that {@code --nnodes} allows. */
    SHORT_OF_NODES,
    /** It has enough, though it may wait a little for more. */
    QUORATE,
    CLOSED,
    UNKNOWN;

    /** Only this much of the value is searched. The three fields come first, and a node's name could imitate them. */
    private static final int HEAD_CHARS = 512;

    private static final char TRUE = 0x88;
    private static final char FALSE = 0x89;
    private static final char NONE = 'N';
    private static final char MEMOIZE = 0x94;
    private static final char BINPUT = 'q';

    public static RendezvousState of(Blob value) {
        byte[] head = new byte[Math.min(value.length(), HEAD_CHARS)];
        for (int i = 0; i < head.length; i++) {
            head[i] = value.byteAt(i);
        }
        String pickle;
        try {
            pickle = new String(Base64.getDecoder().decode(head), StandardCharsets.ISO_8859_1);
        } catch (IllegalArgumentException notBase64) {
            return UNKNOWN;
        }
        int closed = opcodeOf("closed", pickle);
        if (closed != FALSE) {
            return closed == TRUE ? CLOSED : UNKNOWN;
        }
        // torchrun sets the deadline for its "last call" only once it has enough nodes.
        return opcodeOf("complete", pickle) == FALSE && opcodeOf("deadline", pickle) == NONE ? SHORT_OF_NODES : QUORATE;
    }

    /** The first byte of the field's value, or -1. */
    private static int opcodeOf(String field, String pickle) {
        int name = pickle.indexOf(field);
        int memo = name + field.length();
        if (name < 0 || memo + 2 >= pickle.length()) {
            return -1;
        }
        return switch (pickle.charAt(memo)) {
            case MEMOIZE -> pickle.charAt(memo + 1);
            case BINPUT -> pickle.charAt(memo + 2);
            default -> -1;
        };
    }
}
