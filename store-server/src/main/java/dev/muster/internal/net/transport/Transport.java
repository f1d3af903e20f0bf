package dev.muster.internal.net.transport;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioChannelOption;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sockets on epoll, or on NIO where epoll cannot load. */
public final class Transport {
    /** The TLS handler is looked up by this name and not by its class, so that a server without TLS never loads it. */
    public static final String TLS_HANDLER = "tls";

    private static final Logger log = LoggerFactory.getLogger(Transport.class);
    private static final boolean EPOLL = Epoll.isAvailable();
    private static final int PROBE_AFTER_SECONDS = 5;

    private Transport() {}

    public static String name() {
        return EPOLL ? "epoll" : "NIO";
    }

    public static EventLoopGroup newGroup(String threadName) {
        return newGroup(threadName, 1);
    }

    public static EventLoopGroup newGroup(String threadName, int threads) {
        return new MultiThreadIoEventLoopGroup(
                threads,
                new DefaultThreadFactory(threadName, true),
                EPOLL ? EpollIoHandler.newFactory() : NioIoHandler.newFactory());
    }

    /**
     * Opens a port, at once even if connections of an earlier server linger on it.
     *
     * @param bind null for every address, IPv4 and IPv6
     * @param flag the flag that chose the port, for the error message
     */
    public static Channel listen(ServerBootstrap bootstrap, @Nullable InetAddress bind, int port, String flag)
            throws PortException {
        LogLimit lines = new LogLimit(log, "failures to accept", 1, 60_000);
        ChannelFuture bound = bootstrap
                .channel(EPOLL ? EpollServerSocketChannel.class : NioServerSocketChannel.class)
                .option(ChannelOption.SO_REUSEADDR, true)
                .option(ChannelOption.SO_BACKLOG, ListeningSocket.BACKLOG)
                .handler(new AcceptFailures(why -> {
                    if (lines.allows(Clock.nowMillis())) {
                        log.warn("cannot accept connections on {}: {}", flag, why);
                    }
                }))
                .bind(new InetSocketAddress(bind, port))
                .awaitUninterruptibly();
        if (!bound.isSuccess()) {
            throw cannotOpen(bound.cause(), bind, port, flag);
        }
        return bound.channel();
    }

    /** The same for a store, whose clients are dropped once their hosts have been unreachable for this long. */
    public static ListeningSocket listenForStore(@Nullable InetAddress bind, int port, Duration deadAfter)
            throws IOException {
        InetSocketAddress address = new InetSocketAddress(bind, port);
        KeepAlive keepAlive = KeepAlive.deadAfter(deadAfter);
        return EPOLL ? EpollSockets.listen(address, keepAlive) : NioSockets.listen(address, keepAlive);
    }

    /** Moves a channel that is not being read to another loop. The task runs there, unless the channel has closed. */
    public static void move(Channel channel, EventLoop loop, Runnable whenMoved) {
        channel.deregister()
                .addListener(left -> loop.register(channel).addListener(moved -> {
                    if (moved.isSuccess() && channel.isActive()) {
                        whenMoved.run();
                    } else {
                        channel.close();
                    }
                }));
    }

    /** Has the kernel drop a link whose other end has been unreachable for this long. */
    public static void keepAlive(Channel channel, Duration deadAfter) {
        KeepAlive keepAlive = KeepAlive.deadAfter(deadAfter);
        ChannelConfig config = channel.config();
        config.setOption(ChannelOption.SO_KEEPALIVE, true);
        if (EPOLL) {
            config.setOption(EpollChannelOption.TCP_KEEPIDLE, keepAlive.intervalSeconds());
            config.setOption(EpollChannelOption.TCP_KEEPINTVL, keepAlive.intervalSeconds());
            config.setOption(EpollChannelOption.TCP_USER_TIMEOUT, keepAlive.timeoutMillis());
        } else {
            config.setOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPIDLE), keepAlive.intervalSeconds());
            config.setOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPINTERVAL), keepAlive.intervalSeconds());
            config.setOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPCOUNT), keepAlive.probes());
        }
    }

    /** After {@link #keepAlive}: has the kernel find out within seconds that a quiet link's other end is out of reach. */
    public static void probeSoon(Channel channel) {
        channel.config().setOption(EpollChannelOption.TCP_KEEPIDLE, PROBE_AFTER_SECONDS);
        channel.config().setOption(EpollChannelOption.TCP_KEEPINTVL, 1);
    }

    public static boolean hasTls(Channel channel) {
        return channel.pipeline().get(TLS_HANDLER) != null;
    }

    /** Clears the way for another protocol on the same connection. */
    public static void removeAllButTls(Channel channel) {
        channel.pipeline().toMap().forEach((name, handler) -> {
            if (!name.equals(TLS_HANDLER)) {
                channel.pipeline().remove(handler);
            }
        });
    }

    public static PortException cannotOpen(Throwable cause, @Nullable InetAddress bind, int port, String flag) {
        return new PortException(explain(cause, bind, port, flag), cause);
    }

    private static String explain(Throwable cause, @Nullable InetAddress bind, int port, String flag) {
        String reason = String.valueOf(cause.getMessage());
        if (reason.contains("already in use")) {
            return "port " + port + " is already in use by "
                    + LinuxHost.listenerOn(port)
                            .map(it -> "pid " + it.pid() + " (" + it.name() + ")")
                            .orElse("another process")
                    + ". Stop it, or choose another port with " + flag
                    + ".";
        } else if (reason.contains("Permission denied")) {
            return "this user may not open port " + port + ". Choose a port above 1023 with " + flag + ".";
        } else if (bind != null && reason.contains("assign requested address")) {
            return "cannot open port " + port + " on " + NetUtil.toAddressString(bind)
                    + ", which is not an address of this host. Change --bind or --admin-bind.";
        }
        return "cannot open port " + port + " (" + flag + "): " + reason;
    }
}
