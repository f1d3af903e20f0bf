package dev.muster.internal.agent;

import dev.muster.internal.link.Link;
import dev.muster.internal.transport.Transport;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Connects to a server's admin port, and has the connection upgraded to a link. */
final class Dialer {
    private static final int PATIENCE_SECONDS = 10;
    private static final int MOST_BODY_BYTES = 64 * 1024;
    private static final Duration DEAD_AFTER = Duration.ofMinutes(10);

    private final EventLoop loop;
    private final LinkCredentials credentials;
    private final List<InetSocketAddress> servers = new ArrayList<>();

    /** Names are looked up here, once, so that no lookup holds up the loop. */
    Dialer(EventLoop loop, List<InetSocketAddress> unresolved, LinkCredentials credentials) {
        this.credentials = credentials;
        this.loop = loop;
        for (InetSocketAddress server : unresolved) {
            try {
                Arrays.stream(InetAddress.getAllByName(server.getHostString()))
                        .forEach(address -> servers.add(new InetSocketAddress(address, server.getPort())));
            } catch (UnknownHostException e) {
                servers.add(server);
            }
        }
    }

    static String nameOf(InetSocketAddress server) {
        return NetUtil.toSocketAddressString(server.getHostString(), server.getPort());
    }

    /** Tries each server in turn. Completes on the loop, with a channel that has no handler but TLS, or an {@link AgentException}. */
    CompletableFuture<Channel> dial(String job) {
        CompletableFuture<Channel> linked = new CompletableFuture<>();
        dial(job, 0, new LinkedHashSet<>(), linked);
        return linked;
    }

    private void dial(String job, int index, Set<String> failures, CompletableFuture<Channel> linked) {
        if (index == servers.size()) {
            linked.completeExceptionally(new AgentException(String.join("; ", failures)));
            return;
        }
        Upgrade upgrade = new Upgrade(servers.get(index), job, linked::complete, failure -> {
            failures.add(failure);
            dial(job, index + 1, failures, linked);
        });
        upgrade.start();
    }

    private final class Upgrade extends SimpleChannelInboundHandler<FullHttpResponse> {
        private final InetSocketAddress server;
        private final String job;
        private final Consumer<Channel> linked;
        private final Consumer<String> failed;
        private @Nullable Channel channel;
        private boolean over;

        Upgrade(InetSocketAddress server, String job, Consumer<Channel> linked, Consumer<String> failed) {
            this.server = server;
            this.job = job;
            this.linked = linked;
            this.failed = failed;
        }

        void start() {
            if (server.isUnresolved()) {
                unreachable("the name does not resolve");
                return;
            }
            ChannelFuture connecting = new Bootstrap()
                    .group(loop)
                    .channel(EpollSocketChannel.class)
                    .handler(this)
                    .connect(server);
            channel = connecting.channel();
            loop.schedule(
                    () -> unreachable("no answer in " + PATIENCE_SECONDS + "s"), PATIENCE_SECONDS, TimeUnit.SECONDS);
            connecting.addListener(connected -> {
                if (!connected.isSuccess()) {
                    // Netty wraps the system's words in the call's name and the address.
                    unreachable(String.valueOf(connected.cause().getMessage())
                            .replaceFirst("^.*failed[^:]*: ", "")
                            .replaceFirst(": .*", ""));
                }
            });
        }

        @Override
        public void channelActive(ChannelHandlerContext context) {
            context.pipeline().addFirst(new HttpClientCodec(), new HttpObjectAggregator(MOST_BODY_BYTES));
            credentials.secure(context.channel(), server);
            FullHttpRequest request =
                    new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.GET, Link.PATH + "?job=" + job);
            request.headers()
                    .set(HttpHeaderNames.HOST, nameOf(server))
                    .set(HttpHeaderNames.CONNECTION, HttpHeaderValues.UPGRADE)
                    .set(HttpHeaderNames.UPGRADE, Link.PROTOCOL);
            credentials.addToken(request.headers());
            context.writeAndFlush(request);
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, FullHttpResponse response) {
            String body = response.content().toString(StandardCharsets.UTF_8);
            if (over) {
                return;
            } else if (response.headers().contains(HttpHeaderNames.UPGRADE, Link.PROTOCOL, true)
                    && response.status().equals(HttpResponseStatus.SWITCHING_PROTOCOLS)) {
                over = true;
                Transport.removeAllButTls(context.channel());
                Transport.keepAlive(context.channel(), DEAD_AFTER);
                linked.accept(context.channel());
            } else if (!response.headers().contains(HttpHeaderNames.SERVER, "muster", true)) {
                String firstLine = body.lines().findFirst().orElse("");
                unreachable(firstLine.contains("Muster") ? firstLine : "something else answers there");
            } else if (response.status().equals(HttpResponseStatus.NOT_FOUND)) {
                fail("the server at " + nameOf(server) + " is too old for `muster run`. Upgrade it.");
            } else {
                fail("the server at " + nameOf(server) + " refuses job " + job + ": "
                        + Fields.parse(body).text("message"));
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            unreachable("it closed the connection");
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            unreachable(credentials.explain(
                    cause, cause instanceof IOException ? "it closed the connection" : "something else answers there"));
        }

        private void unreachable(String why) {
            fail("cannot reach Muster's admin port at " + nameOf(server) + " (" + Link.cut(why, Link.MOST_NAME_CHARS)
                    + ")");
        }

        private void fail(String message) {
            if (!over) {
                over = true;
                if (channel != null) {
                    channel.close();
                }
                failed.accept(message);
            }
        }
    }
}
