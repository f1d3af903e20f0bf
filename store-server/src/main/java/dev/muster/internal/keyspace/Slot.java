package dev.muster.internal.keyspace;

import dev.muster.protocol.Blob;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** Everything under one key: its value, its queue, and whoever waits for either. */
final class Slot {
    final Keyspace space;
    final String key;

    @Nullable
    Blob value;

    @Nullable
    ArrayDeque<Blob> queue;
    /** How many queued items are promised to waiters that were woken for them. */
    int claimed;

    @Nullable
    Line waiters;

    @Nullable
    Line atBarrier;

    long lowestBarrierSize = Long.MAX_VALUE;
    /** See {@link Removals}. Zero unless the slot is kept as evidence that the key was there. */
    long removedAtTick;
    /** See {@link RepeatedReads}. */
    long readStamp;

    Slot(Keyspace space, String key) {
        this.space = space;
        this.key = key;
    }

    int queueLength() {
        return queue == null ? 0 : queue.size();
    }

    boolean isPresent() {
        return value != null || queue != null;
    }

    boolean hasUnclaimedItem() {
        return queueLength() > claimed;
    }

    boolean isUnused() {
        return !isPresent() && removedAtTick == 0 && isEmpty(waiters) && isEmpty(atBarrier);
    }

    Line waiters() {
        if (waiters == null) {
            waiters = new Line();
        }
        return waiters;
    }

    Line atBarrier() {
        if (atBarrier == null) {
            atBarrier = new Line();
        }
        return atBarrier;
    }

    /** Lets through whoever can now go on. */
    void wakeWaiters() {
        Waiter waiter = waiters == null ? null : waiters.first();
        while (waiter != null) {
            Waiter next = waiter.behind;
            // Waiters for one key stand last, oldest first: where one cannot go on, none behind it can.
            if (!waiter.retry(this) && waiter.waitsForOneKey()) {
                return;
            }
            waiter = next;
        }
    }

    /** Releases those whose barrier size is at most {@code reached}. */
    void releaseBarrier(long reached) {
        if (reached < lowestBarrierSize) {
            return;
        }
        lowestBarrierSize = Long.MAX_VALUE;
        Waiter waiter = atBarrier == null ? null : atBarrier.first();
        while (waiter != null) {
            Waiter next = waiter.behind;
            if (waiter.barrierSize <= reached) {
                waiter.wake();
            } else {
                lowestBarrierSize = Math.min(lowestBarrierSize, waiter.barrierSize);
            }
            waiter = next;
        }
    }

    private static boolean isEmpty(@Nullable Line line) {
        return line == null || line.first() == null;
    }
}
