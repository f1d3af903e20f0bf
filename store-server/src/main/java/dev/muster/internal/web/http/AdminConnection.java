package dev.muster.internal.web.http;

import static io.netty.handler.codec.http.HttpResponseStatus.INTERNAL_SERVER_ERROR;
import static io.netty.handler.codec.http.HttpResponseStatus.OK;
import static io.netty.handler.codec.http.HttpResponseStatus.SERVICE_UNAVAILABLE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.muster.internal.host.Stores;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.net.access.SocketOwners;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.tls.ServerTls;
import dev.muster.internal.net.transport.Transport;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One connection to the admin port: a request at a time, each step under a deadline. Its state is the event loop's. */
final class AdminConnection extends SimpleChannelInboundHandler<FullHttpRequest> {
    private static final Logger LOG = LoggerFactory.getLogger(AdminConnection.class);
    private static final long REQUEST_MILLIS = 10_000;
    private static final long ANSWER_MILLIS = 15_000;
    private static final long KEEP_ALIVE_MILLIS = 75_000;
    private static final long LIVENESS_MILLIS = 5_000;
    private static final long HANDSHAKE_MILLIS = 5_000;

    /** What all connections share. */
    record Services(
            Stores stores,
            @Nullable ServerTls tls,
            Access access,
            Routes routes,
            LinkUpgrade links,
            Executor workers,
            @Nullable Member member) {}

    private final SocketChannel channel;
    private final Services services;
    private final Consumer<AdminConnection> whenUpgraded;
    private @Nullable Future<?> deadline;
    private long idleSinceNanos = System.nanoTime();
    private @Nullable Boolean isOwner;
    private boolean busy;
    // Set before a request is handed to a worker, and read by that worker.
    private volatile boolean keepAlive;
    private volatile boolean mayChunk;

    AdminConnection(SocketChannel channel, Services services, Consumer<AdminConnection> whenUpgraded) {
        this.whenUpgraded = whenUpgraded;
        this.channel = channel;
        this.services = services;
    }

    Channel channel() {
        return channel;
    }

    /** For how long it has been without a complete request. */
    long idleMillis() {
        return busy ? 0 : (System.nanoTime() - idleSinceNanos) / 1_000_000;
    }

    /** When many nodes link at once, their handshakes queue on this loop, and must not be taken for idlers. */
    void allowForHandshake() {
        idleSinceNanos = System.nanoTime() + MILLISECONDS.toNanos(HANDSHAKE_MILLIS);
    }

    @Override
    public void channelActive(ChannelHandlerContext context) {
        closeAfter(REQUEST_MILLIS);
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        if (deadline != null) {
            deadline.cancel(false);
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (cause instanceof ApiException refusal && !busy) {
            busy = true;
            keepAlive = false;
            send(HttpAnswer.error(refusal));
        } else {
            LOG.debug("An admin connection failed: {}", cause.getClass().getName());
            channel.close();
        }
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
        if (busy) {
            // Pipelining would need a queue. HTTP lets a server close instead, and the client then asks again.
            keepAlive = false;
            channel.config().setAutoRead(false);
            return;
        }
        busy = true;
        closeAfter(ANSWER_MILLIS);
        mayChunk = request.protocolVersion().equals(HttpVersion.HTTP_1_1);
        keepAlive = false;
        Call call;
        try {
            call = Call.of(request, channel.remoteAddress(), channel.localAddress());
        } catch (ApiException e) {
            send(HttpAnswer.error(e));
            return;
        }
        boolean wantsKeepAlive = mayChunk && HttpUtil.isKeepAlive(request);
        if (isOwner != null || !services.access.dependsOnUser(call)) {
            admit(call, wantsKeepAlive);
            return;
        }
        try {
            inWorker(() -> {
                boolean found = SocketOwners.isOwnUserOrRoot(call.peer(), call.local());
                channel.eventLoop().execute(() -> {
                    isOwner = found;
                    if (channel.isActive()) {
                        admit(call, wantsKeepAlive);
                    }
                });
            });
        } catch (ApiException e) {
            send(HttpAnswer.error(call, e));
        }
    }

    private void admit(Call call, boolean wantsKeepAlive) {
        ServerTls tls = services.tls;
        try {
            if (tls != null && !Transport.hasTls(channel)) {
                services.access.checkWithoutTls(call);
            }
            services.access.check(
                    call,
                    new Caller(
                            Boolean.TRUE.equals(isOwner),
                            tls == null ? ServerTls.NO_CERTIFICATE : tls.faultOfClient(channel)));
            keepAlive = wantsKeepAlive;
            dispatch(call);
        } catch (ApiException e) {
            send(HttpAnswer.error(call, e));
        } catch (RuntimeException e) {
            channel.pipeline().fireExceptionCaught(e);
        }
    }

    private void inWorker(Runnable task) throws ApiException {
        try {
            services.workers.execute(task);
        } catch (RejectedExecutionException e) {
            throw new ApiException(SERVICE_UNAVAILABLE, "busy", "Too many admin requests are waiting.");
        }
    }

    /** Health checks stay on the event loop, so that no slow call can make a healthy server look dead. */
    private void dispatch(Call call) throws ApiException {
        switch (call.isChange() ? "" : call.rawPath()) {
            case "/readyz", "/healthz" -> send(health(services.stores.ready(), "not ready: " + whyNotReady() + "\n"));
            case Link.PATH -> {
                services.links.take(call, channel);
                Objects.requireNonNull(deadline).cancel(false);
                whenUpgraded.accept(this);
            }
            case "/livez" ->
                services.stores
                        .probeLoops()
                        .orTimeout(LIVENESS_MILLIS, MILLISECONDS)
                        .whenCompleteAsync(
                                (lag, failure) -> send(health(failure == null, "a store's thread does not answer\n")),
                                channel.eventLoop());
            default -> inWorker(() -> work(call));
        }
    }

    private String whyNotReady() {
        return Objects.requireNonNullElse(
                services.member == null ? null : services.member.whyNotReady(), "starting or draining");
    }

    private static HttpAnswer health(boolean healthy, String otherwise) {
        return healthy ? HttpAnswer.text(OK, "ok\n") : HttpAnswer.text(SERVICE_UNAVAILABLE, otherwise);
    }

    private void work(Call call) {
        if (!channel.isActive()) {
            return;
        }
        HttpAnswer answer;
        try {
            answer = services.routes.answer(call);
        } catch (RuntimeException e) {
            LOG.error("An admin request failed", e);
            answer = HttpAnswer.error(call, new ApiException(INTERNAL_SERVER_ERROR, "internal", "See Muster's log."));
        }
        send(answer);
    }

    private void send(HttpAnswer answer) {
        HttpUtil.setKeepAlive(answer.head(), keepAlive);
        AnswerStream out = new AnswerStream(channel, answer.head(), mayChunk);
        try {
            answer.body().writeTo(out);
            out.finish(sent -> answered(sent.isSuccess()));
        } catch (IOException e) {
            channel.close();
        } catch (RuntimeException e) {
            LOG.error("An admin answer could not be written", e);
            channel.close();
        }
    }

    private void answered(boolean sent) {
        if (sent && keepAlive) {
            busy = false;
            idleSinceNanos = System.nanoTime();
            closeAfter(KEEP_ALIVE_MILLIS);
        } else {
            channel.close();
        }
    }

    private void closeAfter(long millis) {
        if (deadline != null) {
            deadline.cancel(false);
        }
        deadline = channel.eventLoop().schedule(() -> channel.close(), millis, MILLISECONDS);
    }
}
