package dev.muster.internal.agent;

import dev.muster.internal.diagnosis.Text;
import dev.muster.internal.limits.Recent;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** The agent's own lines. A thread of their own writes them, as a full pipe must not stall the store. Thread-safe. */
final class Console {
    private static final int MOST_QUEUED = 1024;
    private static final long FLUSH_SECONDS = 5;

    private final Consumer<String> out;
    private final Set<String> said = Recent.set(MOST_QUEUED);
    private final ThreadPoolExecutor writer = new ThreadPoolExecutor(
            1,
            1,
            0,
            TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(MOST_QUEUED),
            new DefaultThreadFactory("console", true),
            new ThreadPoolExecutor.DiscardOldestPolicy());

    Console(Consumer<String> out) {
        this.out = out;
        // Later the job may have used up the limit on threads.
        writer.prestartCoreThread();
    }

    void say(String line) {
        writer.execute(() -> out.accept("muster: " + Text.printable(line) + "\n"));
    }

    synchronized void sayOnce(String line) {
        if (!line.isEmpty() && said.add(line)) {
            say(line);
        }
    }

    void close() throws InterruptedException {
        writer.shutdown();
        writer.awaitTermination(FLUSH_SECONDS, TimeUnit.SECONDS);
    }
}
