package dev.muster.internal.node.process;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

final class Pause {
    private Pause() {}

    /** An interrupt is kept for the caller: half a job of ending processes is worse than a late one. */
    static void millis(long millis) {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        boolean interrupted = false;
        while (deadline - System.nanoTime() > 0) {
            interrupted |= Thread.interrupted();
            LockSupport.parkNanos(deadline - System.nanoTime());
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
