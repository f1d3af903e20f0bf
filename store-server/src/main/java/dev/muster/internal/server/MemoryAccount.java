package dev.muster.internal.server;

import dev.muster.internal.limits.Budget;
import dev.muster.internal.store.Store;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What one store holds of the server's memory. State and socket buffers are counted apart: the store is told only of other
 * stores' state, so that its answers never depend on how fast a client sends or reads. The store's loop owns it.
 */
final class MemoryAccount {
    /** The sums over all stores. Any thread may use it. */
    static final class Totals {
        private final AtomicLong stateBytes = new AtomicLong();
        private final AtomicLong bufferBytes = new AtomicLong();

        long usedBytes() {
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

    long limitBytes() {
        return storeLimitBytes;
    }

    long bufferBytes() {
        return buffers.usedBytes();
    }

    long stateInOtherStores() {
        return totals.stateBytes.get() - stateBytes;
    }

    void setState(long bytes) {
        if (bytes != stateBytes) {
            totals.stateBytes.addAndGet(bytes - stateBytes);
            stateBytes = bytes;
        }
    }

    /** Any thread may ask. */
    void requireRoomForConnection() {
        Budget admission = new Budget(storeLimitBytes, serverLimitBytes);
        admission.alsoCount(stateBytes, totals.stateBytes.get());
        admission.require(Store.CONNECTION_BYTES, Budget.Need.ESSENTIAL);
    }

    void beginTurn(Budget.Ration ration, long nowMillis) {
        buffers.beginTurn(ration, nowMillis);
    }

    void endTurn() {
        buffers.endTurn();
    }

    /** A large buffer must fit beside the state. A small one need not, or a full store could not be spoken to. */
    void reserve(long bytes, Budget.Need need) {
        boolean large = need.forSize(bytes) != Budget.Need.ORDINARY;
        long otherBuffers = totals.bufferBytes.get() - buffers.usedBytes();
        buffers.alsoCount(large ? stateBytes : 0, otherBuffers + (large ? totals.stateBytes.get() : 0));
        buffers.reserve(bytes, need);
        totals.bufferBytes.addAndGet(bytes);
    }

    void release(long bytes) {
        buffers.charge(-bytes);
        totals.bufferBytes.addAndGet(-bytes);
    }
}
