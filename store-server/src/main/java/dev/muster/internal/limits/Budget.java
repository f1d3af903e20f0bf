package dev.muster.internal.limits;

import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Counts the bytes that a store, or the whole server, holds for its clients. The top of each budget is a reserve, kept
 * for what matters most and rationed, so that a client that fills the rest cannot stop a job beside it. Only a store's
 * thread may change its budget; any thread may read it.
 */
public final class Budget {
    /** How much of the budget a request may fill, in sixteenths, and the least ration that it gets in the reserve. */
    public enum Need {
        BULK(13, 0),
        /** A large reply. It ranks above data, so that a full store can still be read. */
        REPLY(14, Integer.MAX_VALUE),
        ORDINARY(15, 4 * 1024),
        /** Connections, runs and the keys that form a group. */
        ESSENTIAL(16, 32 * 1024);

        private static final int LARGEST_ORDINARY_BYTES = 16 * 1024;

        private final int sixteenths;
        private final int leastRationBytes;

        Need(int sixteenths, int leastRationBytes) {
            this.sixteenths = sixteenths;
            this.leastRationBytes = leastRationBytes;
        }

        /** Nothing large is ordinary or essential. */
        private Need forSize(long bytes) {
            return bytes > LARGEST_ORDINARY_BYTES && this != REPLY ? BULK : this;
        }
    }

    /** What one client has lately taken from the reserve. A runaway loop spends it at once; a job seldom does. */
    public static final class Ration {
        private static final long PERIOD_MILLIS = 1000;
        /** Each greedy client leaves most of the room to the next, so it takes many hundreds to use it up. */
        private static final int SHARES_OF_ROOM = 256;

        private long sinceMillis;
        private long usedAtStartBytes;
        private long takenBytes;
    }

    private final long limitBytes;
    private final @Nullable Budget server;
    private final AtomicLong usedBytes = new AtomicLong();
    private @Nullable Ration ration;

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

    /** Puts what follows down to one client, until {@link #endTurn}. */
    public void beginTurn(Ration ofClient, long nowMillis) {
        if (nowMillis - ofClient.sinceMillis >= Ration.PERIOD_MILLIS) {
            ofClient.sinceMillis = nowMillis;
            ofClient.usedAtStartBytes = usedBytes.get();
            ofClient.takenBytes = 0;
        }
        ration = ofClient;
    }

    public void endTurn() {
        ration = null;
    }

    /** Throws unless this many more bytes fit. It counts nothing, so a refused request leaves no trace. */
    public void require(long bytes, Need need) {
        if (bytes > 0) {
            if (server != null) {
                server.check(bytes, need.forSize(bytes), ration);
            }
            check(bytes, need.forSize(bytes), ration);
        }
    }

    public void reserve(long bytes, Need need) {
        require(bytes, need);
        if (need == Need.REPLY) {
            add(bytes);
        } else {
            charge(bytes);
        }
    }

    /** Counts bytes whether or not they fit. A negative number releases them. */
    public void charge(long bytes) {
        if (bytes != 0) {
            long aboveBulk = add(bytes);
            if (ration != null) {
                // What one client adds and its peers remove, as in a queue, takes nothing.
                long most = Math.min(aboveBulk, usedBytes.get() - ration.usedAtStartBytes);
                ration.takenBytes = Math.max(0, Math.min(most, ration.takenBytes + bytes));
            }
        }
    }

    /** Returns how far the store or the server, whichever is fuller, is then into its reserve. */
    private long add(long bytes) {
        long aboveBulk = usedBytes.addAndGet(bytes) - ceiling(Need.BULK);
        return server == null ? aboveBulk : Math.max(aboveBulk, server.add(bytes));
    }

    private void check(long bytes, Need need, @Nullable Ration client) {
        long used = usedBytes.get();
        if (used + bytes <= ceiling(Need.BULK)) {
            return;
        }
        long room = ceiling(need) - used;
        boolean greedy = client != null
                && client.takenBytes + bytes > Math.max(need.leastRationBytes, room / Ration.SHARES_OF_ROOM);
        if (bytes > room || greedy) {
            throw (server == null ? Refusal.SERVER_BYTES : Refusal.STORE_BYTES)
                    .because("it needed " + bytes + " more bytes while the " + (server == null ? "server" : "store")
                            + " held " + used + "; the limit is " + limitBytes + ", and its last part is a reserve");
        }
    }

    private long ceiling(Need need) {
        return limitBytes / 16 * need.sixteenths;
    }
}
