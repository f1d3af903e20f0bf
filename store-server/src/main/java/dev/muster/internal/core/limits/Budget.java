package dev.muster.internal.core.limits;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import org.jspecify.annotations.Nullable;

/**
 * Counts the bytes that one store holds for its clients, against its own limit and the server's. The top of each limit is
 * a reserve, kept for what matters most and rationed, so that a client that fills the rest cannot stop a job beside it.
 * One thread owns it, and tells it what the rest of the server holds.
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
        public Need forSize(long bytes) {
            return bytes > LARGEST_ORDINARY_BYTES && this != REPLY ? BULK : this;
        }
    }

    /** What one client has lately taken from the reserve. A runaway loop spends it at once; a job seldom does. */
    public static final class Ration {
        private static final long PERIOD_MILLIS = 1000;
        /**
         * A client's ration is the remaining room divided by this, so it takes hundreds of greedy clients to fill it.
         */
        private static final int SHARES_OF_ROOM = 256;

        private long sinceMillis;
        private long usedAtStartBytes;
        private long takenBytes;

        public void writeTo(StateWriter out) {
            out.number(sinceMillis).number(usedAtStartBytes).number(takenBytes);
        }

        public void readFrom(StateReader in) {
            sinceMillis = in.number();
            usedAtStartBytes = in.number();
            takenBytes = in.number();
        }
    }

    private final long storeLimitBytes;
    private final long memoryLimitBytes;
    private long serverLimitBytes;
    private long usedBytes;
    private long alsoInStoreBytes;
    private long alsoInServerBytes;
    private @Nullable Ration ration;

    public Budget(long storeLimitBytes, long serverLimitBytes) {
        this.storeLimitBytes = storeLimitBytes;
        this.memoryLimitBytes = serverLimitBytes;
        this.serverLimitBytes = serverLimitBytes;
    }

    public long usedBytes() {
        return usedBytes;
    }

    /** The least limit under which this many bytes stay out of the reserve. */
    public static long limitThatHolds(long bytes) {
        return (bytes / Need.BULK.sixteenths + 1) * 16;
    }

    /** Lowers the server's limit to what its disk has room for, until the next call. */
    public void limitToDisk(long bytes) {
        serverLimitBytes = Math.min(memoryLimitBytes, bytes);
    }

    /** What counts against each limit besides this budget's own bytes. */
    public void alsoCount(long inStoreBytes, long inServerBytes) {
        alsoInStoreBytes = inStoreBytes;
        alsoInServerBytes = inServerBytes;
    }

    /** Counts all charges against this client's ration, until {@link #endTurn}. */
    public void beginTurn(Ration ofClient, long nowMillis) {
        if (nowMillis - ofClient.sinceMillis >= Ration.PERIOD_MILLIS) {
            ofClient.sinceMillis = nowMillis;
            ofClient.usedAtStartBytes = usedBytes;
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
            Refusal ofServer = serverLimitBytes < memoryLimitBytes ? Refusal.DISK_BYTES : Refusal.SERVER_BYTES;
            check(bytes, need.forSize(bytes), usedBytes + alsoInServerBytes, serverLimitBytes, ofServer);
            check(bytes, need.forSize(bytes), usedBytes + alsoInStoreBytes, storeLimitBytes, Refusal.STORE_BYTES);
        }
    }

    /** Throws unless memory has room for a copy that lasts only for one step. That may use the reserve. */
    public void requireScratch(long bytes) {
        long inServer = usedBytes + alsoInServerBytes;
        if (inServer + bytes > memoryLimitBytes) {
            throw Refusal.SERVER_BYTES.because("it needed " + bytes + " more bytes while the server held " + inServer
                    + "; the limit is " + memoryLimitBytes);
        }
    }

    public void reserve(long bytes, Need need) {
        require(bytes, need);
        if (need == Need.REPLY) {
            usedBytes += bytes;
        } else {
            charge(bytes);
        }
    }

    /** Counts bytes whether or not they fit. A negative number releases them. */
    public void charge(long bytes) {
        usedBytes += bytes;
        if (ration != null && bytes != 0) {
            long intoReserve = usedBytes
                    + Math.max(
                            alsoInStoreBytes - ceiling(storeLimitBytes, Need.BULK),
                            alsoInServerBytes - ceiling(serverLimitBytes, Need.BULK));
            // The ration counts no more than the store's net growth. So a producer whose peers keep emptying its queue
            // does not use its ration up.
            long most = Math.min(intoReserve, usedBytes - ration.usedAtStartBytes);
            ration.takenBytes = Math.max(0, Math.min(most, ration.takenBytes + bytes));
        }
    }

    private void check(long bytes, Need need, long used, long limit, Refusal refusal) {
        if (used + bytes <= ceiling(limit, Need.BULK)) {
            return;
        }
        long room = ceiling(limit, need) - used;
        boolean greedy = ration != null
                && ration.takenBytes + bytes > Math.max(need.leastRationBytes, room / Ration.SHARES_OF_ROOM);
        if (bytes > room || greedy) {
            throw refusal.because("it needed " + bytes + " more bytes while the "
                    + (refusal == Refusal.STORE_BYTES ? "store" : "server") + " held " + used
                    + (refusal == Refusal.DISK_BYTES ? "; its disk has room for " : "; the limit is ") + limit
                    + ", and its last part is a reserve");
        }
    }

    private static long ceiling(long limit, Need need) {
        return limit / 16 * need.sixteenths;
    }

    public void writeTo(StateWriter out) {
        out.number(usedBytes).number(alsoInStoreBytes).number(alsoInServerBytes);
    }

    /** Read it last: it overrules what the other parts charged as they were read. */
    public void readFrom(StateReader in) {
        usedBytes = in.number();
        alsoCount(in.number(), in.number());
    }
}
