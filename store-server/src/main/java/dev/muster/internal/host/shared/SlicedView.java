package dev.muster.internal.host.shared;

import dev.muster.internal.core.store.PartialView;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.net.transport.Clock;
import io.netty.channel.EventLoop;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/** Takes a store's view on its loop in slices of under a millisecond, with the clients served between them. */
public final class SlicedView {
    private static final int SLICE_CONNECTIONS = 500;
    private static final long PAUSE_MILLIS = 1;
    /**
     * For each such period since the last slice, one more slice is taken at once. Otherwise a very busy loop would
     * hardly ever finish the view.
     */
    private static final long ABSENCE_MILLIS = 10;

    private static final long MOST_SLICES_AT_ONCE = 1000;

    private final CompletableFuture<StoreView> result = new CompletableFuture<>();
    private final EventLoop loop;
    private final Runnable tellTime;
    private final LongSupplier bufferBytes;

    private SlicedView(EventLoop loop, Runnable tellTime, LongSupplier bufferBytes) {
        this.bufferBytes = bufferBytes;
        this.loop = loop;
        this.tellTime = tellTime;
    }

    /** Any thread may call this. The actions run on the loop. */
    public static CompletableFuture<StoreView> take(
            EventLoop loop, Runnable tellTime, Supplier<PartialView> begin, LongSupplier bufferBytes) {
        SlicedView sliced = new SlicedView(loop, tellTime, bufferBytes);
        loop.execute(() -> sliced.slice(begin, Clock.nowMillis()));
        return sliced.result;
    }

    private void slice(Supplier<PartialView> source, long lastSliceMillis) {
        try {
            tellTime.run();
            PartialView builder = source.get();
            long slices = Math.min(MOST_SLICES_AT_ONCE, 1 + (Clock.nowMillis() - lastSliceMillis) / ABSENCE_MILLIS);
            StoreView view = builder.advance((int) slices * SLICE_CONNECTIONS);
            if (view != null) {
                result.complete(view.plusBytes(bufferBytes.getAsLong()));
                return;
            }
            long now = Clock.nowMillis();
            // A task that was merely queued again would run before the loop next looks at its sockets.
            loop.schedule(() -> slice(() -> builder, now), PAUSE_MILLIS, TimeUnit.MILLISECONDS);
        } catch (RuntimeException e) {
            result.completeExceptionally(e);
        }
    }
}
