package dev.muster.internal.host.shared;

import java.util.concurrent.atomic.AtomicLong;

/** Memory for what the server can do without. It is apart from the stores' budget, so that no job is refused for it. */
public final class SpareMemory {
    private final AtomicLong leftBytes;

    public SpareMemory(long bytes) {
        this.leftBytes = new AtomicLong(bytes);
    }

    /** Returns whether there was room. Any thread may use it. */
    public boolean take(long bytes) {
        return leftBytes.getAndUpdate(left -> left >= bytes ? left - bytes : left) >= bytes;
    }

    public void giveBack(long bytes) {
        leftBytes.addAndGet(bytes);
    }
}
