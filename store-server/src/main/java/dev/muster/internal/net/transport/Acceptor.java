package dev.muster.internal.net.transport;

import io.netty.channel.IoEventLoop;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Takes new clients off a store's port. While it cannot, they wait in the kernel's queue. */
public final class Acceptor {
    /** Enough to empty the kernel's queue faster than a job fills it, and few enough to keep no request waiting. */
    private static final int MOST_PER_TURN = 256;

    private final ListeningSocket socket;
    private final IoEventLoop loop;
    private final Receiver receiver;
    private final Consumer<String> reportFailure;

    public interface Receiver {
        void accepted(ClientSocket client) throws IOException;
    }

    private Acceptor(ListeningSocket socket, IoEventLoop loop, Receiver receiver, Consumer<String> reportFailure) {
        this.socket = socket;
        this.loop = loop;
        this.receiver = receiver;
        this.reportFailure = reportFailure;
    }

    /** Call it from any thread but the loop's. It closes the socket if it fails. */
    public static Acceptor start(
            ListeningSocket socket, IoEventLoop loop, Receiver receiver, Consumer<String> reportFailure)
            throws IOException {
        Acceptor acceptor = new Acceptor(socket, loop, receiver, reportFailure);
        Throwable failure = loop.submit(() -> {
                    socket.register(loop, acceptor::ready);
                    return acceptor;
                })
                .awaitUninterruptibly()
                .cause();
        if (failure != null) {
            socket.close();
            throw new IOException(failure.getMessage(), failure);
        }
        return acceptor;
    }

    /** Call it on the loop. Completes once the port is free, which on NIO is only after the loop's next poll. */
    public CompletableFuture<Void> close() {
        socket.close();
        CompletableFuture<Void> free = new CompletableFuture<>();
        // A scheduled task waits for that poll. A loop that shuts down cancels it, which the listener hears too.
        loop.schedule(() -> {}, 1, TimeUnit.MICROSECONDS).addListener(over -> free.complete(null));
        return free;
    }

    private void ready() {
        try {
            for (int i = 0; i < MOST_PER_TURN; i++) {
                ClientSocket client = socket.accept();
                if (client == null) {
                    return;
                }
                receiver.accepted(client);
            }
        } catch (IOException e) {
            reportFailure.accept(AcceptFailures.explain(e));
            socket.watch(false);
            loop.schedule(() -> socket.watch(true), AcceptFailures.PAUSE_MILLIS, TimeUnit.MILLISECONDS);
        }
    }
}
