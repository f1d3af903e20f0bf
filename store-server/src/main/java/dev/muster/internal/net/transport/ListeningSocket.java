package dev.muster.internal.net.transport;

import io.netty.channel.IoEventLoop;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A store's open port. Once it is registered, only that loop may use it. */
public interface ListeningSocket {
    /** The kernel cuts this down to the most it allows. */
    int BACKLOG = Integer.MAX_VALUE;

    /** From now on, calls back whenever a client waits to be accepted. */
    void register(IoEventLoop loop, Runnable whenReady) throws IOException;

    /** Stops calling back, or starts again. */
    void watch(boolean forClients);

    /** Null if no client waits. */
    @Nullable
    ClientSocket accept() throws IOException;

    int port();

    void close();
}
