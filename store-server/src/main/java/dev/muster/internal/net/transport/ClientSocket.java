package dev.muster.internal.net.transport;

import io.netty.channel.IoEventLoop;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.unix.Buffer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;

/**
 * A store client's socket, watched by one of Netty's event loops. It is not a Netty channel: a pipeline, with its
 * promises and buffers, costs more than the store's own work for a request, and several times more for a connection.
 * Only that loop may use it.
 */
public interface ClientSocket {
    /** A direct buffer, and for epoll its address, which costs a call into the JVM to look up. */
    record Memory(ByteBuffer bytes, long address) {
        public static Memory of(ByteBuffer direct) {
            return new Memory(direct, Epoll.isAvailable() ? Buffer.memoryAddress(direct) : 0);
        }
    }

    /** From now on, calls back whenever there is something to read, or the connection has ended. */
    void register(IoEventLoop loop, Runnable whenReady) throws IOException;

    /** Calls back when there is room to write, and no longer when there is something to read. */
    void watchForRoom();

    /** Undoes {@link #watchForRoom}. */
    void watchForInput();

    /** Fills the buffer from its start. Returns the number of bytes, which may be zero, or -1 at the end. */
    int read(Memory into) throws IOException;

    /** Returns how many bytes of the range the kernel took. */
    int write(Memory source, int from, int to) throws IOException;

    InetSocketAddress peer();

    InetAddress localAddress();

    void close();
}
