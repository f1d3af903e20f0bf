package dev.muster.internal.node.process;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;

/** Finds out early whether the agent fits the limit on processes, as Netty may hang if it cannot start a thread. */
public final class ProcessLimit {
    /** The agent's threads and helpers, and the command. */
    private static final int NEEDED = 14;

    private ProcessLimit() {}

    /** Throws {@link OutOfMemoryError}, as Java does for a thread that it cannot start. */
    public static void require() throws InterruptedException {
        Semaphore done = new Semaphore(0);
        List<Thread> probes = new ArrayList<>();
        try {
            while (probes.size() < NEEDED) {
                Thread probe = new Thread(done::acquireUninterruptibly, "probe");
                probe.start();
                probes.add(probe);
            }
        } finally {
            done.release(NEEDED);
        }
        for (Thread probe : probes) {
            probe.join();
        }
    }
}
