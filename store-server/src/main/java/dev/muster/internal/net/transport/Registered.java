package dev.muster.internal.net.transport;

import io.netty.channel.IoEvent;
import io.netty.channel.IoEventLoop;
import io.netty.channel.IoHandle;
import io.netty.channel.IoOps;
import io.netty.channel.IoRegistration;
import io.netty.util.concurrent.Future;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.jspecify.annotations.Nullable;

/** A socket's place in an event loop, on either transport. */
abstract class Registered implements IoHandle {
    private @Nullable IoRegistration registration;
    private @Nullable Runnable whenReady;

    /** Call it on the loop. */
    final void register(IoEventLoop loop, Runnable callback, IoOps events) throws IOException {
        Future<IoRegistration> done = loop.register(this);
        if (!done.isSuccess()) {
            throw new IOException("the event loop did not take a socket", done.cause());
        }
        whenReady = callback;
        registration = done.getNow();
        try {
            watch(events);
        } catch (UncheckedIOException e) {
            throw e.getCause();
        }
    }

    final void watch(IoOps events) {
        if (registration != null) {
            registration.submit(events);
        }
    }

    @Override
    public final void handle(IoRegistration unused, IoEvent event) {
        if (whenReady != null) {
            whenReady.run();
        }
    }

    @Override
    public final void close() {
        try {
            // Closing first spares epoll a call: the kernel forgets a closed socket by itself.
            closeSocket();
        } catch (IOException closedAnyway) {
            // Linux frees the descriptor even when it reports an error.
        }
        if (registration != null) {
            cancel(registration);
        }
        registration = null;
        whenReady = null;
    }

    abstract void closeSocket() throws IOException;

    void cancel(IoRegistration ofClosedSocket) {
        ofClosedSocket.cancel();
    }
}
