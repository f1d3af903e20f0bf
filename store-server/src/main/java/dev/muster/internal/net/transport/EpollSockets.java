package dev.muster.internal.net.transport;

import com.sun.jna.Memory;
import io.netty.channel.ChannelException;
import io.netty.channel.IoEventLoop;
import io.netty.channel.IoRegistration;
import io.netty.channel.epoll.EpollIoHandle;
import io.netty.channel.epoll.EpollIoOps;
import io.netty.channel.unix.FileDescriptor;
import io.netty.channel.unix.NativeInetAddress;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A store's sockets on Netty's native transport. */
final class EpollSockets {
    // From <netinet/tcp.h>, and the same on every Linux.
    private static final int IPPROTO_TCP = 6;
    private static final int TCP_KEEPIDLE = 4;
    private static final int TCP_KEEPINTVL = 5;
    private static final int TCP_USER_TIMEOUT = 18;

    private EpollSockets() {}

    static ListeningSocket listen(InetSocketAddress address, KeepAlive keepAlive) throws IOException {
        Socket socket = open();
        try {
            socket.setReuseAddress(true);
            // Accepted sockets inherit these, which spares five calls for each.
            socket.setTcpNoDelay(true);
            socket.setKeepAlive(true);
            socket.setIntOpt(IPPROTO_TCP, TCP_KEEPIDLE, keepAlive.intervalSeconds());
            socket.setIntOpt(IPPROTO_TCP, TCP_KEEPINTVL, keepAlive.intervalSeconds());
            socket.setIntOpt(IPPROTO_TCP, TCP_USER_TIMEOUT, keepAlive.timeoutMillis());
            socket.bind(address);
            socket.listen(ListeningSocket.BACKLOG);
            return new Listener(socket);
        } catch (IOException e) {
            socket.close();
            throw e;
        }
    }

    private static Socket open() throws IOException {
        try {
            return Socket.newSocketStream();
        } catch (ChannelException noDescriptor) {
            throw new IOException(noDescriptor.getMessage(), noDescriptor);
        }
    }

    private abstract static class Handle extends Registered implements EpollIoHandle {
        final Socket socket;
        private @Nullable ClosedSockets closedSockets;

        Handle(Socket socket) {
            this.socket = socket;
        }

        @Override
        public final FileDescriptor fd() {
            return socket;
        }

        final void registerForInput(IoEventLoop loop, Runnable whenReady) throws IOException {
            ClosedSockets closed = ClosedSockets.of(loop);
            // A closed socket that is still registered may have had this descriptor, so cancel those first.
            closed.cancelAll();
            this.closedSockets = closed;
            register(loop, whenReady, EpollIoOps.EPOLLIN);
        }

        @Override
        final void cancel(IoRegistration ofClosedSocket) {
            if (closedSockets != null) {
                closedSockets.cancelSoon(socket.intValue(), ofClosedSocket);
            }
        }

        @Override
        final void closeSocket() throws IOException {
            socket.close();
        }
    }

    private static final class Listener extends Handle implements ListeningSocket {
        /** A length, then an IPv6 address, its scope and a port, at the most. */
        private final byte[] peer = new byte[1 + 16 + 4 + 4];

        Listener(Socket socket) {
            super(socket);
        }

        @Override
        public void register(IoEventLoop loop, Runnable whenReady) throws IOException {
            registerForInput(loop, whenReady);
        }

        @Override
        public void watch(boolean forClients) {
            // Not NONE, after which Netty would not watch this socket again.
            watch(forClients ? EpollIoOps.EPOLLIN : EpollIoOps.EPOLLERR);
        }

        @Override
        public @Nullable ClientSocket accept() throws IOException {
            int descriptor = socket.accept(peer);
            return descriptor < 0
                    ? null
                    : new Client(new Socket(descriptor), NativeInetAddress.address(peer, 1, peer[0]));
        }

        @Override
        public int port() {
            return socket.localAddress().getPort();
        }
    }

    private static final class Client extends Handle implements ClientSocket {
        private final InetSocketAddress peer;

        Client(Socket socket, InetSocketAddress peer) {
            super(socket);
            this.peer = peer;
        }

        @Override
        public void register(IoEventLoop loop, Runnable whenReady) throws IOException {
            registerForInput(loop, whenReady);
        }

        @Override
        public void watchForRoom() {
            watch(EpollIoOps.EPOLLOUT);
        }

        @Override
        public void watchForInput() {
            watch(EpollIoOps.EPOLLIN);
        }

        @Override
        public int read(Memory into) throws IOException {
            return socket.recvAddress(into.address(), 0, into.bytes().capacity());
        }

        @Override
        public int write(Memory source, int from, int to) throws IOException {
            return socket.sendAddress(source.address(), from, to);
        }

        @Override
        public InetSocketAddress peer() {
            return peer;
        }

        @Override
        public InetAddress localAddress() {
            return socket.localAddress().getAddress();
        }
    }
}
