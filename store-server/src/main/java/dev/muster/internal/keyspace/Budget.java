package dev.muster.internal.keyspace;

import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Counts the bytes that a store, or the whole server, holds for its clients. The top of each budget is kept for what
 * matters most, so that a client that fills it with data cannot stop a group from forming. Any thread may use it.
 */
public final class Budget {
    /** How much of the budget a request may fill, in sixteenths. */
    public enum Need {
        BULK(14),
        ORDINARY(15),
        /** Connections, runs and the keys that form a group. */
        ESSENTIAL(16);

        private static final int LARGEST_ORDINARY_BYTES = 16 * 1024;

        private final int sixteenths;

        Need(int sixteenths) {
            this.sixteenths = sixteenths;
        }

        /** Nothing large is ordinary or essential. */
        private int sixteenthsFor(long bytes) {
            return bytes > LARGEST_ORDINARY_BYTES ? BULK.sixteenths : sixteenths;
        }
    }

    private final long limitBytes;
    private final @Nullable Budget server;
    private final AtomicLong usedBytes = new AtomicLong();

    private Budget(long limitBytes, @Nullable Budget server) {
        this.limitBytes = limitBytes;
        this.server = server;
    }

    public static Budget forServer(long limitBytes) {
        return new Budget(limitBytes, null);
    }

    public Budget forStore(long storeLimitBytes) {
        return new Budget(storeLimitBytes, this);
    }

    public long limitBytes() {
        return limitBytes;
    }

    public long usedBytes() {
        return usedBytes.get();
    }

    /** Throws unless this many more bytes fit. It counts nothing, so a refused request leaves no trace. */
    public void require(long bytes, Need need) {
        if (server != null) {
            server.require(bytes, need);
        }
        if (bytes > 0 && usedBytes.get() + bytes > limitBytes / 16 * need.sixteenthsFor(bytes)) {
            throw (server == null ? Refusal.SERVER_BYTES : Refusal.STORE_BYTES)
                    .because("it needed " + bytes + " more bytes while " + usedBytes.get() + " of the "
                            + (server == null ? "server's " : "store's ") + limitBytes + " were in use");
        }
    }

    public void reserve(long bytes, Need need) {
        require(bytes, need);
        charge(bytes);
    }

    /** Counts bytes whether or not they fit. A negative number releases them. */
    public void charge(long bytes) {
        if (bytes != 0) {
            usedBytes.addAndGet(bytes);
            if (server != null) {
                server.charge(bytes);
            }
        }
    }
}
