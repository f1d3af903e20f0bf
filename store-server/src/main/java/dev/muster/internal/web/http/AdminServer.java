package dev.muster.internal.web.http;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.tls.ServerTls;
import dev.muster.internal.net.transport.PortException;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.web.monitor.Monitor;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The HTTP port for health, metrics, the API and the status page. None of its work runs on a store's thread. */
public final class AdminServer implements AutoCloseable {
    private static final int WORKERS = 4;
    private static final long WORKER_IDLE_SECONDS = 60;

    private final EventLoopGroup loop = Transport.newGroup("muster-admin");
    private final ThreadPoolExecutor workers = new ThreadPoolExecutor(
            WORKERS,
            WORKERS,
            WORKER_IDLE_SECONDS,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(2 * ConnectionLimit.MOST_CONNECTIONS),
            new DefaultThreadFactory("muster-api", true));
    private final Stores stores;
    private final Monitor monitor;
    private final Routes routes;
    private final FindingsFeed findingsFeed;
    private final LinkUpgrade links;
    private final Access access;
    private @Nullable Channel listener;
    private int port;

    private AdminServer(Stores stores, AdminSettings settings) {
        this.stores = stores;
        this.monitor = Monitor.start(
                stores,
                settings.stallAfter(),
                settings.stacks(),
                settings.history(),
                settings.notifications(),
                settings.member());
        this.routes = new Routes(stores, monitor, settings);
        this.findingsFeed = new FindingsFeed(stores, monitor);
        this.links = new LinkUpgrade(stores, findingsFeed, settings.stallAfter(), settings.member());
        ServerTls tls = settings.tls();
        this.access = new Access(
                settings.allow(),
                new Credentials(settings.token(), settings.linkToken(), tls != null && tls.asksForCertificates()),
                settings.browserHosts(),
                stores.isInAgent(),
                this::refused);
        monitor.onReport(findingsFeed::reported);
        workers.allowCoreThreadTimeOut(true);
    }

    /** Takes the port. Callers wait in the kernel's queue until {@link #serve}. */
    public static AdminServer bind(Stores stores, AdminSettings settings) throws PortException {
        AdminServer server = new AdminServer(stores, settings);
        try {
            server.listen(settings);
            return server;
        } catch (PortException e) {
            server.close();
            throw e;
        }
    }

    public void serve() {
        Objects.requireNonNull(listener).config().setAutoRead(true);
    }

    public int port() {
        return port;
    }

    /**
     * Takes a request that has come by another port, if it asks for a link of this job. Call it on the channel's loop.
     *
     * @return whether the channel is now that link
     */
    public boolean takeLink(String job, FullHttpRequest request, SocketChannel channel) {
        try {
            Call call = Call.of(request, channel.remoteAddress(), channel.localAddress());
            if (call.isChange()
                    || !call.rawPath().equals(Link.PATH)
                    || !job.equals(call.parameter("job"))
                    || !access.admitsToHeldPort(call)) {
                return false;
            }
            links.take(call, channel);
            return true;
        } catch (ApiException refused) {
            return false;
        }
    }

    /** A link for the agent that this server is part of. Call it on their loop. */
    public FramePipe linkInMemory(String job) throws LeaseException {
        return links.takeInMemory(job);
    }

    @Override
    public void close() {
        monitor.close();
        findingsFeed.close();
        workers.shutdownNow();
        if (listener != null) {
            // A loop that is shutting down would accept a connection, and then fail to take it.
            listener.close().awaitUninterruptibly(1, TimeUnit.SECONDS);
        }
        loop.shutdownGracefully(0, 1, TimeUnit.SECONDS).awaitUninterruptibly();
        routes.close();
    }

    /** Call it once the stores have closed. */
    public void finishHistory() {
        monitor.finishHistory();
    }

    /** For a process that is about to exit with its stores open. */
    public void finishHistoryEarly() {
        monitor.finishHistoryEarly();
    }

    /** Those that are not in the history yet. It blocks. */
    public List<PastRun> unfiledRuns(String host) {
        return monitor.unfiledRuns(host);
    }

    private void listen(AdminSettings settings) throws PortException {
        ServerBootstrap bootstrap = new ServerBootstrap()
                .group(loop)
                .option(ChannelOption.AUTO_READ, false)
                .childHandler(new ConnectionLimit(new AdminConnection.Services(
                        stores, settings.tls(), access, routes, links, workers, settings.member())));
        listener = Transport.listen(bootstrap, settings.bind(), settings.port(), "--admin-port");
        port = ((InetSocketAddress) listener.localAddress()).getPort();
    }

    private void refused(InetSocketAddress peer, Refusal reason, String detail) {
        Worker client = new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), null, null);
        stores.telemetry().refused(null, reason, client, detail);
    }
}
