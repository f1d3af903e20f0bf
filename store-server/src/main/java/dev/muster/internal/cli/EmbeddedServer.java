package dev.muster.internal.cli;

import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.jobs.HostedJob;
import dev.muster.internal.host.jobs.HostedLink;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.host.shared.ServedStore;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FramePipe;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.transport.PortException;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.link.EmbeddedHost;
import dev.muster.internal.node.link.MemoryHost;
import dev.muster.internal.web.http.AdminServer;
import dev.muster.internal.web.http.AdminSettings;
import dev.muster.protocol.RequestDecoder;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** The server inside an agent. It has no store port of its own, and ends with the JVM. */
public final class EmbeddedServer implements EmbeddedHost {
    /** As the server's default. The link says if the flag gives another. */
    static final Duration STALL_AFTER = Duration.ofSeconds(30);

    private static final int LARGEST_KEY_BYTES = 16 << 20;
    private static final int LARGEST_VALUE_BYTES = 1 << 30;
    private static final int MOST_OF_ANYTHING = 1 << 30;

    private final Stores stores;
    private final AdminServer admin;
    private final History history;
    private final Set<Channel> peers = new HashSet<>();

    private EmbeddedServer(Stores stores, AdminServer admin, History history) {
        this.history = history;
        this.stores = stores;
        this.admin = admin;
    }

    public static EmbeddedServer start(ServerSettings settings, String version) throws AgentException {
        try {
            Stores stores = Stores.inAgent(limitedOnlyByMemory(settings));
            AdminSettings local = AdminSettings.local(stores.settings().allowed(), STALL_AFTER, version);
            AdminServer admin = AdminServer.bind(stores, local);
            admin.serve();
            return new EmbeddedServer(stores, admin, local.history());
        } catch (PortException e) {
            throw new AgentException("cannot start the embedded store on 127.0.0.1: " + e.getMessage());
        }
    }

    @Override
    public String page() {
        return NetUtil.toSocketAddressString(NetUtil.LOCALHOST4.getHostAddress(), admin.port());
    }

    @Override
    public AllowList allowed() {
        return stores.settings().allowed();
    }

    @Override
    public FramePipe link(String job) throws AgentException {
        try {
            return admin.linkInMemory(job);
        } catch (LeaseException refused) {
            throw new AgentException("the store inside `muster run` refuses job " + job + ": " + refused.getMessage());
        }
    }

    @Override
    public EventLoop loop() {
        return stores.loop();
    }

    @Override
    public MemoryHost startScratchHost() {
        return new ScratchHost(Stores.inAgent(stores.settings()));
    }

    @Override
    public boolean takeLink(String job, FullHttpRequest request, SocketChannel channel) {
        boolean isTaken = admin.takeLink(job, request, channel);
        if (isTaken) {
            peers.add(channel);
            channel.closeFuture().addListener(closed -> peers.remove(channel));
        }
        return isTaken;
    }

    @Override
    public boolean hasPeers() {
        return !peers.isEmpty();
    }

    @Override
    public void sayGoodbye(String job) {
        HostedJob served = stores.job(job);
        if (served != null) {
            served.links().forEach(link -> link.post(new Frame.Goodbye()));
        }
    }

    @Override
    public boolean isInUse(String job) {
        ServedStore store = stores.find(job);
        StoreView view = store == null ? null : store.view().join();
        return view != null
                && (!view.launches().isEmpty()
                        || view.runs().stream().anyMatch(run -> !run.members().isEmpty()));
    }

    @Override
    public List<PastRun> finishHistory() {
        admin.finishHistoryEarly();
        return history.after(Long.MIN_VALUE);
    }

    @Override
    public List<PastRun> historySoFar(String host) {
        // Asked first, so that a run which ends meanwhile is not missed.
        List<PastRun> unfiled = admin.unfiledRuns(host);
        return history.followedBy(unfiled);
    }

    private record ScratchHost(Stores stores) implements MemoryHost {
        @Override
        public EventLoop loop() {
            return stores.loop();
        }

        @Override
        public FramePipe link(String job) throws AgentException {
            HostedLink.Request request = new HostedLink.Request(
                    job, new InetSocketAddress(NetUtil.LOCALHOST4, 0), Survival.NOTHING, (link, question) -> {});
            try {
                return stores.admitLink(request, STALL_AFTER).openInMemory();
            } catch (LeaseException refused) {
                throw new AgentException(String.valueOf(refused.getMessage()));
            }
        }
    }

    /** A server's other limits keep jobs from harming each other, and {@code muster run} has no flags to raise them. */
    private static ServerSettings limitedOnlyByMemory(ServerSettings usual) {
        StoreSettings store = usual.store();
        return new ServerSettings(
                usual.bind(),
                usual.port(),
                usual.allowed().withLoopback(),
                usual.deadAfter(),
                new StoreSettings(
                        store.inferRuns(),
                        store.worldSize(),
                        store.rejoinGraceMillis(),
                        store.staleGraceMillis(),
                        store.keepPrefixes(),
                        store.adoptWorkers(),
                        LARGEST_VALUE_BYTES,
                        MOST_OF_ANYTHING,
                        MOST_OF_ANYTHING),
                new RequestDecoder.Limits(LARGEST_KEY_BYTES, LARGEST_VALUE_BYTES, MOST_OF_ANYTHING),
                MOST_OF_ANYTHING,
                usual.maxBytes(),
                usual.maxStoreBytes(),
                usual.maxJobs(),
                usual.leasing());
    }
}
