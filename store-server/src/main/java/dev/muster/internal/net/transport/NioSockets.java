package dev.muster.internal.net.transport;

import com.sun.jna.Memory;
import io.netty.channel.IoEventLoop;
import io.netty.channel.nio.NioIoHandle;
import io.netty.channel.nio.NioIoOps;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketOption;
import java.net.StandardSocketOptions;
import java.nio.channels.SelectableChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;

/** A store's sockets on Java's own transport, for where the native one cannot load. */
final class NioSockets {
    private NioSockets() {}

    static ListeningSocket listen(InetSocketAddress address, KeepAlive keepAlive) throws IOException {
        ServerSocketChannel channel = ServerSocketChannel.open();
        try {
            channel.setOption(StandardSocketOptions.SO_REUSEADDR, true)
                    .bind(address, ListeningSocket.BACKLOG)
                    .configureBlocking(false);
            return new Listener(channel, keepAlive);
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    private abstract static class Handle<C extends SelectableChannel> extends Registered implements NioIoHandle {
        final C channel;

        Handle(C channel) {
            this.channel = channel;
        }

        @Override
        public final SelectableChannel selectableChannel() {
            return channel;
        }

        @Override
        final void closeSocket() throws IOException {
            channel.close();
        }
    }

    private static final class Listener extends Handle<ServerSocketChannel> implements ListeningSocket {
        private final KeepAlive keepAlive;

        Listener(ServerSocketChannel channel, KeepAlive keepAlive) {
            super(channel);
            this.keepAlive = keepAlive;
        }

        @Override
        public void register(IoEventLoop loop, Runnable whenReady) throws IOException {
            register(loop, whenReady, NioIoOps.ACCEPT);
        }

        @Override
        public void watch(boolean forClients) {
            watch(forClients ? NioIoOps.ACCEPT : NioIoOps.NONE);
        }

        @Override
        public @Nullable ClientSocket accept() throws IOException {
            SocketChannel accepted = channel.accept();
            if (accepted == null) {
                return null;
            }
            trySetting(accepted, StandardSocketOptions.TCP_NODELAY, true);
            trySetting(accepted, StandardSocketOptions.SO_KEEPALIVE, true);
            trySetting(accepted, ExtendedSocketOptions.TCP_KEEPIDLE, keepAlive.intervalSeconds());
            trySetting(accepted, ExtendedSocketOptions.TCP_KEEPINTERVAL, keepAlive.intervalSeconds());
            trySetting(accepted, ExtendedSocketOptions.TCP_KEEPCOUNT, keepAlive.probes());
            return new Client(accepted, (InetSocketAddress) accepted.getRemoteAddress());
        }

        @Override
        public int port() {
            return channel.socket().getLocalPort();
        }

        private static <T> void trySetting(SocketChannel socket, SocketOption<T> option, T value) {
            try {
                socket.setOption(option, value);
            } catch (IOException | UnsupportedOperationException goneOrNotOnThisSystem) {
                // The client is served without it, or its first read reports that it has gone.
            }
        }
    }

    private static final class Client extends Handle<SocketChannel> implements ClientSocket {
        private final InetSocketAddress peer;

        Client(SocketChannel channel, InetSocketAddress peer) {
            super(channel);
            this.peer = peer;
        }

        @Override
        public void register(IoEventLoop loop, Runnable whenReady) throws IOException {
            channel.configureBlocking(false);
            register(loop, whenReady, NioIoOps.READ);
        }

        @Override
        public void watchForRoom() {
            watch(NioIoOps.WRITE);
        }

        @Override
        public void watchForInput() {
            watch(NioIoOps.READ);
        }

        @Override
        public int read(Memory into) throws IOException {
            return channel.read(into.bytes().clear());
        }

        @Override
        public int write(Memory source, int from, int to) throws IOException {
            return channel.write(source.bytes().slice(from, to - from));
        }

        @Override
        public InetSocketAddress peer() {
            return peer;
        }

        @Override
        public InetAddress localAddress() {
            return channel.socket().getLocalAddress();
        }
    }
}
