package dev.muster.it.benchmark;

import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;

/** Where one rank is in its exchanges. It checks each byte that comes back. */
final class Script {
    private final int rank;
    private Iterator<Exchange> rest = Collections.emptyIterator();
    private Exchange current;
    private int received;
    private long count;

    Script(int rank) {
        this.rank = rank;
    }

    void begin(List<Exchange> exchanges) {
        rest = exchanges.iterator();
    }

    boolean isOver() {
        return current == null;
    }

    /** The next request's bytes, or null at the end. */
    ByteBuffer next() {
        current = rest.hasNext() ? rest.next() : null;
        received = 0;
        count = 0;
        return current == null ? null : current.request().duplicate();
    }

    boolean awaitsReply() {
        return current.reply().hasRemaining();
    }

    /** Returns whether the reply is now whole. */
    boolean accept(ByteBuffer bytes) throws ProtocolException {
        int length = bytes.remaining();
        if (length == 0) {
            return false;
        } else if (current == null || received + length > current.reply().limit()) {
            throw fault("the server sent bytes that nothing asked for");
        }
        if (current.counter() != null) {
            for (int i = 0; i < length; i++) {
                count |= (bytes.get() & 0xFFL) << (Byte.SIZE * (received + i));
            }
        } else if (!bytes.equals(current.reply().slice(received, length))) {
            throw fault("the reply is wrong");
        }
        received += length;
        boolean whole = received == current.reply().limit();
        if (whole && current.counter() != null) {
            current.counter().accept(count);
        }
        return whole;
    }

    ProtocolException fault(String what) {
        return new ProtocolException("rank " + rank + (current == null ? "" : ", at " + current.name()) + ": " + what);
    }
}
