package dev.muster.internal.keyspace;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Remembers removed keys for the waits that need to know. A wait for many keys stands in line for one at a time, which
 * keeps it small. Yet on PyTorch's store a key counts once it has been present, even if it is gone again.
 */
final class Removals {
    static final int MOST_REMEMBERED = 4096;

    private final Set<Waiter> waitingForMany = new LinkedHashSet<>();
    private final List<Slot> remembered = new ArrayList<>();
    private long tick;

    /** Rises with every removal. */
    long tick() {
        return tick;
    }

    void removed(Slot slot) {
        tick++;
        if (waitingForMany.isEmpty()) {
            return;
        }
        if (slot.removedAtTick == 0) {
            remembered.add(slot);
        }
        slot.removedAtTick = tick;
        if (remembered.size() > MOST_REMEMBERED) {
            waitingForMany.forEach(Waiter::noteKeysSeen);
            forget();
        }
    }

    void watch(Waiter waiter) {
        waitingForMany.add(waiter);
    }

    void unwatch(Waiter waiter) {
        if (waitingForMany.remove(waiter) && waitingForMany.isEmpty()) {
            forget();
        }
    }

    private void forget() {
        for (Slot slot : remembered) {
            slot.removedAtTick = 0;
            slot.space.prune(slot);
        }
        remembered.clear();
    }
}
