package dev.muster.internal.web.http;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.netty.channel.Channel;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpServerCodec;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Bounds the admin port's connections. At the bound, newcomers wait in the kernel's backlog and idle connections make
 * room, so a thousand nodes may ask for a lease at once, and idlers cannot lock out a probe. For one event loop only.
 */
final class ConnectionLimit extends ChannelInitializer<SocketChannel> {
    static final int MOST_CONNECTIONS = 256;

    /** Peers outside --allow get a few places of their own, just to be told why they are refused. */
    private static final int MOST_STRANGERS = 16;

    private static final int MOST_LINE_BYTES = 2048;
    /** Browsers send localhost's cookies to every port, and notebooks set big ones. */
    private static final int MOST_HEADER_BYTES = 32 * 1024;

    private static final long EVICT_IDLE_MILLIS = 1000;
    private static final long SWEEP_MILLIS = 250;

    private final AdminConnection.Services services;
    private final Set<AdminConnection> connections = new HashSet<>();
    private final Set<AdminConnection> strangers = new HashSet<>();
    private boolean paused;

    ConnectionLimit(AdminConnection.Services services) {
        this.services = services;
    }

    @Override
    protected void initChannel(SocketChannel channel) {
        boolean allowed = services.access().allows(channel.remoteAddress().getAddress());
        if (!allowed && strangers.size() >= MOST_STRANGERS) {
            channel.close();
            return;
        }
        Channel listener = channel.parent();
        Set<AdminConnection> place = allowed ? connections : strangers;
        // A link counts against --max-connections instead.
        AdminConnection connection =
                new AdminConnection(channel, services, upgraded -> free(place, upgraded, listener));
        HttpDecoderConfig limits =
                new HttpDecoderConfig().setMaxInitialLineLength(MOST_LINE_BYTES).setMaxHeaderSize(MOST_HEADER_BYTES);
        WrongPort wrongPort = new WrongPort(() -> services.access().spokeToTheWrongPort(channel.remoteAddress()));
        TlsSwitch tls = new TlsSwitch(services.tls(), connection::allowForHandshake);
        channel.pipeline().addLast(wrongPort, tls, new HttpServerCodec(limits), new BodyLimit(), connection);
        if (services.tls() != null) {
            // Even its first byte may wait behind the handshakes of others.
            connection.allowForHandshake();
        }
        place.add(connection);
        // By its close, a link is on another loop.
        channel.closeFuture().addListener(closed -> {
            if (listener.eventLoop().inEventLoop()) {
                free(place, connection, listener);
            }
        });
        if (connections.size() >= MOST_CONNECTIONS) {
            listener.config().setAutoRead(false);
            if (!paused) {
                paused = true;
                sweep(listener);
            }
        }
    }

    private void free(Set<AdminConnection> place, AdminConnection connection, Channel listener) {
        place.remove(connection);
        if (paused && connections.size() < MOST_CONNECTIONS) {
            listener.config().setAutoRead(true);
        }
    }

    private void sweep(Channel listener) {
        for (AdminConnection connection : List.copyOf(connections)) {
            if (connection.idleMillis() >= EVICT_IDLE_MILLIS) {
                connection.channel().close();
            }
        }
        paused = connections.size() >= MOST_CONNECTIONS;
        listener.config().setAutoRead(!paused);
        if (paused) {
            listener.eventLoop().schedule(() -> sweep(listener), SWEEP_MILLIS, MILLISECONDS);
        }
    }
}
