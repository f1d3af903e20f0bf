package dev.muster.internal.net;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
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
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sockets on epoll, or on NIO where epoll cannot load. */
public final class Transport {
    private static final Logger log = LoggerFactory.getLogger(Transport.class);
    private static final boolean EPOLL = Epoll.isAvailable();
    private static final int LONGEST_PROBE_INTERVAL_SECONDS = 60;
    private static final int MOST_PROBES = 127;
    private static final int LONGEST_RETRANSMISSION_SECONDS = 120;

    private Transport() {}

    public static String name() {
        return EPOLL ? "epoll" : "NIO";
    }

    public static EventLoopGroup newGroup(String threadName) {
        return newGroup(threadName, 1);
    }

    static EventLoopGroup newGroup(String threadName, int threads) {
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
        if (bootstrap.config().handler() == null) {
            LogLimit lines = new LogLimit(log, "failures to accept", 1, 60_000);
            bootstrap.handler(new AcceptFailures(why -> {
                if (lines.allows(Clock.nowMillis())) {
                    log.warn("cannot accept connections on {}: {}", flag, why);
                }
            }));
        }
        ChannelFuture bound = tryToListen(bootstrap, bind, port);
        if (!bound.isSuccess()) {
            throw new PortException(explain(bound.cause(), bind, port, flag), bound.cause());
        }
        return bound.channel();
    }

    static ChannelFuture tryToListen(ServerBootstrap bootstrap, @Nullable InetAddress bind, int port) {
        return bootstrap
                .channel(EPOLL ? EpollServerSocketChannel.class : NioServerSocketChannel.class)
                .option(ChannelOption.SO_REUSEADDR, true)
                // The kernel cuts this down to the most it allows.
                .option(ChannelOption.SO_BACKLOG, Integer.MAX_VALUE)
                .bind(new InetSocketAddress(bind, port))
                .awaitUninterruptibly();
    }

    /** Has the kernel drop a connection whose host is unreachable, but never within {@code deadAfter}. */
    static void findDeadHosts(ServerBootstrap bootstrap, Duration deadAfter) {
        int seconds = (int) Math.max(1, deadAfter.toSeconds());
        int interval = Math.max(
                Math.max(1, Math.min(LONGEST_PROBE_INTERVAL_SECONDS, seconds / 10)), seconds / (MOST_PROBES - 2) + 1);
        int probes = seconds / interval + 2;
        bootstrap.childOption(ChannelOption.SO_KEEPALIVE, true);
        if (EPOLL) {
            // No probe is sent while a reply is unacknowledged. The margin lets one retransmission follow a partition.
            int margin = Math.max(2 * interval, Math.min(seconds, LONGEST_RETRANSMISSION_SECONDS));
            bootstrap
                    .childOption(EpollChannelOption.TCP_KEEPIDLE, interval)
                    .childOption(EpollChannelOption.TCP_KEEPINTVL, interval)
                    .childOption(EpollChannelOption.TCP_USER_TIMEOUT, (seconds + margin) * 1000);
        } else {
            bootstrap
                    .childOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPIDLE), interval)
                    .childOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPINTERVAL), interval)
                    .childOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPCOUNT), probes);
        }
    }

    private static String explain(Throwable cause, @Nullable InetAddress bind, int port, String flag) {
        String reason = String.valueOf(cause.getMessage());
        if (reason.contains("already in use")) {
            return "port " + port + " is already in use by "
                    + Host.listenerOn(port).orElse("another process") + ". Stop it, or choose another port with " + flag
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
