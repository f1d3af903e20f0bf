package dev.muster.internal.node.common;

import io.netty.channel.EventLoop;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.Supplier;

/** Looks names up away from the loop, as a lookup blocks. */
public final class Lookups {
    private static final Executor THREADS = Executors.newCachedThreadPool(new DefaultThreadFactory("lookup", true));

    private Lookups() {}

    /** Completes on the loop. */
    public static <T> CompletableFuture<T> run(EventLoop loop, Supplier<T> lookup) {
        return CompletableFuture.supplyAsync(lookup, THREADS).thenApplyAsync(found -> found, loop);
    }
}
