package dev.muster.internal.net.transport;

import io.netty.channel.EventLoop;
import io.netty.channel.IoRegistration;
import io.netty.util.concurrent.FastThreadLocal;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Takes closed sockets off an epoll loop in batches, highest descriptor first. For each, Netty's table scans the
 * unbroken run of descriptors above it, so a job whose ranks leave in the order they came would take quadratic time.
 */
final class ClosedSockets {
    private static final long BATCH_MILLIS = 20;
    private static final FastThreadLocal<ClosedSockets> OF_THREAD = new FastThreadLocal<>();

    private final EventLoop loop;
    private final List<Closed> pending = new ArrayList<>();

    private record Closed(int descriptor, IoRegistration registration) implements Comparable<Closed> {
        @Override
        public int compareTo(Closed other) {
            return Integer.compare(other.descriptor, descriptor);
        }
    }

    private ClosedSockets(EventLoop loop) {
        this.loop = loop;
    }

    /** Call it on that loop. */
    static ClosedSockets of(EventLoop loop) {
        if (!OF_THREAD.isSet()) {
            OF_THREAD.set(new ClosedSockets(loop));
        }
        return OF_THREAD.get();
    }

    void cancelSoon(int descriptor, IoRegistration registration) {
        if (pending.isEmpty() && !loop.isShuttingDown()) {
            loop.schedule(this::cancelAll, BATCH_MILLIS, TimeUnit.MILLISECONDS);
        }
        pending.add(new Closed(descriptor, registration));
    }

    void cancelAll() {
        if (!pending.isEmpty()) {
            Collections.sort(pending);
            pending.forEach(closed -> closed.registration().cancel());
            pending.clear();
        }
    }
}
