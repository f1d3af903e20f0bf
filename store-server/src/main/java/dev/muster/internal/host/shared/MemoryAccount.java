package dev.muster.internal.host.shared;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.store.Store;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What one store holds of the server's memory. State and socket buffers are counted apart: the store is told only of other
 * stores' state, so that its answers never depend on how fast a client sends or reads. The store's loop owns it.
 */
public final class MemoryAccount {
    /** The sums over all stores. Any thread may use it. */
    public static final class Totals {
        private final AtomicLong stateBytes = new AtomicLong();
        private final AtomicLong bufferBytes = new AtomicLong();

        public long usedBytes() {
            return stateBytes.get() + bufferBytes.get();
        }
    }

    private final Totals totals;
    private final long storeLimitBytes;
    private final Budget buffers;
    private final long serverLimitBytes;

    private volatile long stateBytes;

    MemoryAccount(Totals totals, long storeLimitBytes, long serverLimitBytes) {
        this.totals = totals;
        this.storeLimitBytes = storeLimitBytes;
        this.buffers = new Budget(storeLimitBytes, serverLimitBytes);
        this.serverLimitBytes = serverLimitBytes;
    }

    public long limitBytes() {
        return storeLimitBytes;
    }

    public long bufferBytes() {
        return buffers.usedBytes();
    }

    public long stateInOtherStores() {
        return totals.stateBytes.get() - stateBytes;
    }

    public void setState(long bytes) {
        if (bytes != stateBytes) {
            totals.stateBytes.addAndGet(bytes - stateBytes);
            stateBytes = bytes;
        }
    }

    /** Any thread may ask. */
    public void requireRoomForConnection() {
        Budget admission = new Budget(storeLimitBytes, serverLimitBytes);
        admission.alsoCount(stateBytes, totals.stateBytes.get());
        admission.require(Store.CONNECTION_BYTES, Budget.Need.ESSENTIAL);
    }

    public void beginTurn(Budget.Ration ration, long nowMillis) {
        buffers.beginTurn(ration, nowMillis);
    }

    public void endTurn() {
        buffers.endTurn();
    }

    /**
     * Reserves buffer memory. A large buffer must fit together with the stores' state. A small one is checked only
     * against other buffers, or clients could not talk to a full store at all.
     */
    public void reserve(long bytes, Budget.Need need) {
        boolean large = need.forSize(bytes) != Budget.Need.ORDINARY;
        long otherBuffers = totals.bufferBytes.get() - buffers.usedBytes();
        buffers.alsoCount(large ? stateBytes : 0, otherBuffers + (large ? totals.stateBytes.get() : 0));
        buffers.reserve(bytes, need);
        totals.bufferBytes.addAndGet(bytes);
    }

    public void release(long bytes) {
        buffers.charge(-bytes);
        totals.bufferBytes.addAndGet(-bytes);
    }
}
