package dev.muster.internal.node.link;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.link.SocketPipe;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.transport.HostNames;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.JsonFields;
import dev.muster.internal.node.common.Lookups;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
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
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Connects to a server's admin port, and has the connection upgraded to a link. */
public final class Dialer {
    private static final String TOO_OLD = "is too old for this `muster run`. Upgrade it first.";
    private static final int MOST_NAMES = 64;
    private static final int PATIENCE_SECONDS = 10;
    private static final int MOST_BODY_BYTES = 64 * 1024;
    static final Duration DEAD_AFTER = Duration.ofMinutes(10);

    /** A slow attempt to connect is dropped for a new one, as TCP's own retries grow ever rarer. */
    private static final int RECONNECT_MILLIS = 2000;

    private static final long BETWEEN_ROUNDS_MILLIS = 500;

    /** @param pipe null if the server is a cluster, whose leader is still to be found */
    record Dialed(String server, @Nullable FramePipe pipe, Survival survival, boolean wantsLifeline) {
        static Dialed cluster(String member) {
            return new Dialed(member, null, Survival.OUTAGES, false);
        }
    }

    /** Asked each time that no server could be reached. */
    interface Patience {
        /** A server may be starting if nothing answered at its address, and not if something else did. */
        boolean goesOnAfter(String reasons, boolean mayBeStarting);
    }

    /** @param leader the admin port that a follower pointed to, or empty */
    record Failure(Kind kind, String message, String leader, boolean isUnanswered) {
        Failure(Kind kind, String message, String leader) {
            this(kind, message, leader, false);
        }

        enum Kind {
            UNREACHABLE,
            NOT_LEADER,
            REFUSED
        }
    }

    private final EventLoop loop;
    private final LinkCredentials credentials;
    private final List<InetSocketAddress> names;
    private final Map<InetSocketAddress, List<InetSocketAddress>> lastFound =
            Collections.synchronizedMap(Recent.map(MOST_NAMES));
    private @Nullable String durableServer;

    public Dialer(EventLoop loop, List<InetSocketAddress> unresolved, LinkCredentials credentials) {
        HostNames.forgetSoon();
        this.credentials = credentials;
        this.loop = loop;
        this.names = unresolved;
    }

    /** As the user gave them. */
    List<InetSocketAddress> servers() {
        return names;
    }

    static String nameOf(InetSocketAddress server) {
        return NetUtil.toSocketAddressString(server.getHostString(), server.getPort());
    }

    /** Tries each server in turn. Completes on the loop, or fails with an {@link AgentException}. */
    CompletableFuture<Dialed> dial(String job, Patience patience) {
        return durableServer != null
                ? CompletableFuture.completedFuture(Dialed.cluster(durableServer))
                : new FirstConnection(job, patience).begin();
    }

    /** Looks the names up afresh, as a server that comes back may have another address. Completes on the loop. */
    CompletableFuture<List<InetSocketAddress>> lookUp(List<InetSocketAddress> unresolved) {
        return Lookups.run(
                loop,
                () -> unresolved.stream()
                        .flatMap(name -> resolve(name).stream())
                        .toList());
    }

    /** Kubernetes takes a draining pod's address out of its name, though the pod still serves its jobs. */
    private List<InetSocketAddress> resolve(InetSocketAddress name) {
        List<InetSocketAddress> found = HostNames.resolve(name);
        if (found.get(0).isUnresolved()) {
            return lastFound.getOrDefault(name, found);
        }
        lastFound.put(name, found);
        return found;
    }

    /** One attempt at another connection for a link of this kind. */
    void redial(
            InetSocketAddress server,
            String job,
            Survival survival,
            Consumer<Dialed> linked,
            Consumer<Failure> failed) {
        Consumer<Dialed> requireSameKind = dialed -> {
            if (dialed.survival == survival) {
                linked.accept(dialed);
            } else {
                Objects.requireNonNull(dialed.pipe).close();
                failed.accept(refusal(server, "was restarted without this job's data, so the job cannot go on there"));
            }
        };
        new Upgrade(server, job, requireSameKind, failed).start(RECONNECT_MILLIS);
    }

    private static Failure refusal(InetSocketAddress server, String how) {
        return new Failure(Failure.Kind.REFUSED, "the server at " + nameOf(server) + " " + how, "");
    }

    private final class FirstConnection {
        private final String job;
        private final Patience patience;
        private final CompletableFuture<Dialed> linked = new CompletableFuture<>();
        private final Set<Failure> failures = new LinkedHashSet<>();

        FirstConnection(String job, Patience patience) {
            this.job = job;
            this.patience = patience;
        }

        CompletableFuture<Dialed> begin() {
            failures.clear();
            lookUp(names).thenAccept(this::dial);
            return linked;
        }

        private void dial(List<InetSocketAddress> servers) {
            if (servers.isEmpty()) {
                endRound();
                return;
            }
            new Upgrade(servers.get(0), job, this::reached, failure -> {
                        if (failure.kind == Failure.Kind.NOT_LEADER) {
                            reached(Dialed.cluster(nameOf(servers.get(0))));
                        } else {
                            failures.add(failure);
                            dial(servers.subList(1, servers.size()));
                        }
                    })
                    .start(0);
        }

        private void reached(Dialed dialed) {
            durableServer = dialed.survival == Survival.OUTAGES ? dialed.server : null;
            linked.complete(dialed);
        }

        private void endRound() {
            String reasons = failures.stream().map(Failure::message).collect(Collectors.joining("; "));
            if (failures.stream().allMatch(failure -> failure.kind == Failure.Kind.UNREACHABLE)
                    && patience.goesOnAfter(reasons, failures.stream().anyMatch(Failure::isUnanswered))) {
                loop.schedule(this::begin, BETWEEN_ROUNDS_MILLIS, TimeUnit.MILLISECONDS);
            } else {
                linked.completeExceptionally(new AgentException(reasons));
            }
        }
    }

    private final class Upgrade extends SimpleChannelInboundHandler<FullHttpResponse> {
        private final InetSocketAddress server;
        private final String job;
        private final Consumer<Dialed> linked;
        private final Consumer<Failure> failed;
        private @Nullable Channel channel;
        private boolean wasConnected;
        private boolean over;

        Upgrade(InetSocketAddress server, String job, Consumer<Dialed> linked, Consumer<Failure> failed) {
            this.server = server;
            this.job = job;
            this.linked = linked;
            this.failed = failed;
        }

        /** @param connectMillis zero for no limit of its own */
        void start(int connectMillis) {
            if (server.isUnresolved()) {
                unreachable("the name does not resolve");
                return;
            }
            ChannelFuture connecting = new Bootstrap()
                    .group(loop)
                    .channel(EpollSocketChannel.class)
                    .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, connectMillis)
                    .handler(this)
                    .connect(server);
            channel = connecting.channel();
            loop.schedule(
                    () -> unreachable("no answer in " + PATIENCE_SECONDS + "s"), PATIENCE_SECONDS, TimeUnit.SECONDS);
            connecting.addListener(connected -> {
                if (!connected.isSuccess()) {
                    // Netty wraps the system's words in the call's name and the address.
                    unreachable(Objects.requireNonNullElse(connected.cause().getMessage(), "connection timed out")
                            .replaceFirst("^.*failed[^:]*: ", "")
                            .replaceFirst(": .*", ""));
                }
            });
        }

        @Override
        public void channelActive(ChannelHandlerContext context) {
            wasConnected = true;
            context.pipeline().addFirst(new HttpClientCodec(), new HttpObjectAggregator(MOST_BODY_BYTES));
            credentials.secure(context.channel(), server);
            FullHttpRequest request =
                    new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.GET, Link.PATH + "?job=" + job);
            request.headers()
                    .set(HttpHeaderNames.HOST, nameOf(server))
                    .set(HttpHeaderNames.CONNECTION, HttpHeaderValues.UPGRADE)
                    .set(HttpHeaderNames.UPGRADE, Link.PROTOCOL)
                    .set(Link.REVISION_HEADER, Link.REVISION);
            credentials.addToken(request.headers());
            context.writeAndFlush(request);
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, FullHttpResponse response) {
            String body = response.content().toString(StandardCharsets.UTF_8);
            boolean isUpgraded = response.status().equals(HttpResponseStatus.SWITCHING_PROTOCOLS)
                    && response.headers().contains(HttpHeaderNames.UPGRADE, Link.PROTOCOL, false);
            if (over) {
                return;
            } else if (isUpgraded && !Link.isCurrent(response.headers())) {
                // It has a data folder, so it may be a leader in the middle of a rolling upgrade.
                fail(new Failure(Failure.Kind.NOT_LEADER, "the server at " + nameOf(server) + " " + TOO_OLD, ""));
            } else if (isUpgraded) {
                over = true;
                Transport.removeAllButTls(context.channel());
                Transport.keepAlive(context.channel(), DEAD_AFTER);
                Survival survival = Survival.in(response.headers());
                boolean wantsLifeline = response.headers().contains(Link.LIFELINE_HEADER);
                if (survival == Survival.RESETS) {
                    // It has no heartbeat.
                    Transport.probeSoon(context.channel());
                }
                linked.accept(new Dialed(nameOf(server), new SocketPipe(context.channel()), survival, wantsLifeline));
            } else if (!response.headers().contains(HttpHeaderNames.SERVER, "muster", true)) {
                String firstLine = body.lines().findFirst().orElse("");
                unreachable(firstLine.contains("Muster") ? firstLine : "something else answers there");
            } else if (response.status().equals(HttpResponseStatus.NOT_FOUND)
                    || response.headers().get(HttpHeaderNames.UPGRADE, "").contains("muster-link/2")) {
                refused(TOO_OLD);
            } else {
                JsonFields error = JsonFields.parse(body);
                if (error.text("error").equals(Link.NOT_LEADER)) {
                    fail(new Failure(
                            Failure.Kind.NOT_LEADER,
                            nameOf(server) + " says: " + error.text("message"),
                            error.text("leader")));
                } else {
                    refused("refuses job " + job + ": " + error.text("message"));
                }
            }
        }

        private void refused(String how) {
            fail(refusal(server, how));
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
            fail(new Failure(
                    Failure.Kind.UNREACHABLE,
                    "cannot reach Muster's admin port at " + nameOf(server) + " (" + Text.cut(why, Link.MOST_NAME_CHARS)
                            + ")",
                    "",
                    !wasConnected));
        }

        private void fail(Failure failure) {
            if (!over) {
                over = true;
                if (channel != null) {
                    channel.close();
                }
                failed.accept(failure);
            }
        }
    }
}
