package dev.muster.internal.cli;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;

/**
 * Keeps the heap in proportion to what is alive. The serial collector of JDK 25 grows the old generation to its maximum,
 * a quarter of the host, before it first collects it; and no collector shrinks a heap that has fallen quiet.
 */
final class HeapTrimmer {
    /** Not worth a pause. */
    static final long SMALL_HEAP_BYTES = 128L << 20;

    private static final long PERIOD_SECONDS = 5;

    private final LongSupplier heapBytes;
    private final BooleanSupplier hasClients;
    private final Runnable collect;
    private long bytesAfterCollecting;
    private boolean collectedWhileIdle;

    HeapTrimmer(LongSupplier heapBytes, BooleanSupplier hasClients, Runnable collect) {
        this.heapBytes = heapBytes;
        this.hasClients = hasClients;
        this.collect = collect;
    }

    static void start(BooleanSupplier hasClients) {
        HeapTrimmer trimmer = new HeapTrimmer(Runtime.getRuntime()::totalMemory, hasClients, System::gc);
        Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("heap-trimmer", true))
                .scheduleWithFixedDelay(trimmer::look, PERIOD_SECONDS, PERIOD_SECONDS, TimeUnit.SECONDS);
    }

    /** Collects a heap that has doubled, and a large one once after the last client has left. */
    void look() {
        boolean idle = !hasClients.getAsBoolean();
        collectedWhileIdle &= idle;
        long bytes = heapBytes.getAsLong();
        if (bytes > SMALL_HEAP_BYTES && (bytes > 2 * bytesAfterCollecting || (idle && !collectedWhileIdle))) {
            collect.run();
            bytesAfterCollecting = heapBytes.getAsLong();
            collectedWhileIdle = idle;
        }
    }
}
