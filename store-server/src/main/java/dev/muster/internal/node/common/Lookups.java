package dev.muster.internal.node.common;

import io.netty.channel.EventLoop;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Looks names up away from the loop, as a lookup blocks. */
public final class Lookups {
    /** Its threads count against the job's limit, so they do not linger. */
    private static final Executor THREADS = new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            1,
            TimeUnit.SECONDS,
            new SynchronousQueue<>(),
            new DefaultThreadFactory("lookup", true));

    private Lookups() {}

    /** Completes on the loop. */
    public static <T> CompletableFuture<T> run(EventLoop loop, Supplier<T> lookup) {
        try {
            return CompletableFuture.supplyAsync(lookup, THREADS).thenApplyAsync(found -> found, loop);
        } catch (OutOfMemoryError noThread) {
            // The job has used up the limit on threads, perhaps for good. Holding up the loop is the lesser harm.
            return CompletableFuture.supplyAsync(lookup, loop);
        }
    }
}
