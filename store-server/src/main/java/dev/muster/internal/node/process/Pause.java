package dev.muster.internal.node.process;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

final class Pause {
    private Pause() {}

    /**
     * Sleeps for the whole time even if interrupted, and then restores the interrupt. Ending a job's processes late is
     * better than stopping half way.
     */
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
