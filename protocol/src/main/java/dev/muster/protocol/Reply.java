package dev.muster.protocol;

import java.util.List;

/** A message from the server. The protocol has no error reply: a server can only close the connection. */
public sealed interface Reply {
    enum Status implements Reply {
        /** CHECK found every key, or a WAIT or BARRIER is over. */
        READY,
        NOT_READY,
        WAIT_CANCELLED
    }

    record Pong(int nonce) implements Reply {}

    record Count(long value) implements Reply {}

    record Value(Blob value) implements Reply {}

    record Values(List<Blob> values) implements Reply {}

    record Keys(List<String> keys) implements Reply {}

    /** The item is sent only if the queue held one. */
    record Popped(long lengthBefore, Blob item) implements Reply {}
}
