package dev.muster.internal.host;

import dev.muster.internal.core.text.StoreNames;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.host.jobs.HostedJob;
import dev.muster.internal.host.jobs.HostedLink;
import dev.muster.internal.host.jobs.JobHost;
import dev.muster.internal.host.jobs.JobHosts;
import dev.muster.internal.host.ports.Leases;
import dev.muster.internal.host.ports.StorePort;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.shared.Admission;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.host.shared.LeaseException.Kind;
import dev.muster.internal.host.shared.MemoryAccount;
import dev.muster.internal.host.shared.ServedStore;
import dev.muster.internal.host.shared.ServerResources;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.host.shared.SpareMemory;
import dev.muster.internal.host.telemetry.Telemetry;
import dev.muster.internal.net.transport.LinuxHost;
import dev.muster.internal.net.transport.PortException;
import dev.muster.internal.net.transport.Transport;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.EventExecutor;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Every store of one server. Any thread but a store's own loop may use it. */
public final class Stores implements AutoCloseable {
    public static final String DEFAULT_NAME = "default";

    private static final int MOST_LOOPS = 8;
    private static final int HEAP_PER_POSITION_BYTE = 16;
    private static final long EXPIRY_CHECK_MILLIS = 500;
    private static final long FAREWELL_WITHIN_SECONDS = 1;
    private static final long CLOSE_WITHIN_SECONDS = 3;

    private final ServerResources shared;
    private final EventLoopGroup loops;
    private final StorePort defaultStore;
    private final JobHosts jobs;
    private final boolean isInAgent;
    private final @Nullable Leases leases;
    private final @Nullable ScheduledExecutorService expiry;
    private volatile boolean draining;
    private volatile int adminPort;

    /** No port is open until {@link #open}. */
    public Stores(ServerSettings settings) {
        this(settings, false);
    }

    /** The stores inside a {@code muster run}, which share their one thread with it. */
    public static Stores inAgent(ServerSettings settings) {
        return new Stores(settings, true);
    }

    private Stores(ServerSettings settings, boolean isInAgent) {
        this.isInAgent = isInAgent;
        Admission admission = new Admission(
                settings.allowed(),
                settings.maxConnections(),
                LinuxHost.descriptorLimit().orElse(Long.MAX_VALUE));
        shared = new ServerResources(
                settings,
                new MemoryAccount.Totals(),
                admission,
                new Telemetry(),
                new SpareMemory(Runtime.getRuntime().maxMemory() / HEAP_PER_POSITION_BYTE),
                () -> adminPort);
        ServerSettings.Leasing leasing = settings.leasing();
        int threads =
                leasing == null ? 1 : Math.min(MOST_LOOPS, Runtime.getRuntime().availableProcessors());
        loops = Transport.newGroup("store", threads);
        defaultStore = new StorePort(DEFAULT_NAME, false, settings.store(), shared, loops.next());
        jobs = new JobHosts(shared, loops);
        if (leasing == null) {
            leases = null;
            expiry = null;
        } else {
            leases = new Leases(leasing, shared, loops);
            expiry = Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("lease-expiry", true));
            expiry.scheduleWithFixedDelay(
                    leases::expireIdle, EXPIRY_CHECK_MILLIS, EXPIRY_CHECK_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    /** Opens the default store's port, unless that is off. */
    public void open() throws PortException {
        if (!shared.settings().hasPort()) {
            return;
        }
        try {
            defaultStore.listen(bind(), shared.settings().port());
        } catch (IOException e) {
            throw Transport.cannotOpen(e, bind(), shared.settings().port(), "--port");
        }
    }

    public boolean isInAgent() {
        return isInAgent;
    }

    public EventLoop loop() {
        return defaultStore.loop();
    }

    public StorePort defaultStore() {
        return defaultStore;
    }

    /** The default store, if its port is open, and the leased ones. */
    private List<StorePort> ports() {
        List<StorePort> all = new ArrayList<>(defaultStore.port() == 0 ? List.of() : List.of(defaultStore));
        if (leases != null) {
            all.addAll(leases.all());
        }
        return all;
    }

    /** The open ports, and the jobs that have declared anything. It blocks. */
    public List<ServedStore> served() {
        return served(job -> false);
    }

    /** With jobs that only the leader knows to be starting. */
    public List<ServedStore> served(Predicate<String> alsoShown) {
        return Stream.<ServedStore>concat(ports().stream(), jobs.shown(alsoShown).stream())
                .toList();
    }

    public @Nullable ServedStore find(String name) {
        if (name.equals(DEFAULT_NAME)) {
            return shared.settings().hasPort() ? defaultStore : null;
        }
        HostedJob job = job(name);
        return job != null ? job : findLease(name);
    }

    public @Nullable StorePort findLease(String name) {
        return leases == null ? null : leases.find(name);
    }

    public @Nullable HostedJob job(String name) {
        return jobs.find(name);
    }

    /** Keeps all jobs in this replica, whose log is on disk. Call it before the admin port is served. */
    public JobHost hostJobsIn(Replica replica, EventLoop loop, JobHost.Leader leader) {
        return jobs.useDurable(loop, replica, leader);
    }

    public ServerSettings settings() {
        return shared.settings();
    }

    /**
     * The caller must give the link its connection.
     *
     * @param stallAfter the server's own
     */
    public HostedLink admitLink(HostedLink.Request request, Duration stallAfter) throws LeaseException {
        requireName(request.job());
        if (request.job().equals(DEFAULT_NAME) || findLease(request.job()) != null) {
            throw hasAPort(request.job());
        }
        return jobs.admit(request, stallAfter, draining);
    }

    public static LeaseException hasAPort(String name) {
        return new LeaseException(
                Kind.CONFLICT, "a job on one of the server's ports is named " + name + "; choose another --job");
    }

    public boolean hasPlentyOfRoom() {
        return shared.admission().hasPlentyOfRoom();
    }

    public Duration deadAfter() {
        return shared.settings().deadAfter();
    }

    /** Opens a store on a free port, or returns the one that has this name. It waits for the port to open. */
    public StorePort lease(String name, @Nullable Integer worldSize) throws LeaseException {
        Leases pool = leasesFor(name);
        requireName(name);
        if (job(name) != null) {
            throw new LeaseException(Kind.CONFLICT, "a job under muster run is named " + name + "; use another name");
        }
        return pool.lease(name, worldSize, draining);
    }

    /** Opens a lease that this server had before it restarted, on the same port. */
    public void reopenLease(String name, @Nullable Integer worldSize, int port) throws LeaseException {
        leasesFor(name).reopen(name, worldSize, port);
    }

    /** Returns whether there was such a lease. Its port is free by then. */
    public boolean release(String name) throws LeaseException {
        return leasesFor(name).release(name, "released");
    }

    /** The one address that the stores listen on, or null for all. */
    public @Nullable InetAddress bind() {
        return shared.settings().bind();
    }

    public boolean ready() {
        return !draining && jobs.isReady();
    }

    /** Completes once every store loop has run a task, with the longest that one took to get to it. */
    public CompletableFuture<Duration> probeLoops() {
        CompletableFuture<Long> worst = CompletableFuture.completedFuture(0L);
        for (EventExecutor loop : loops) {
            long asked = System.nanoTime();
            worst = worst.thenCombine(CompletableFuture.supplyAsync(() -> System.nanoTime() - asked, loop), Math::max);
        }
        return worst.thenApply(Duration::ofNanos);
    }

    public Telemetry telemetry() {
        return shared.telemetry();
    }

    public long usedBytes() {
        return shared.memory().usedBytes();
    }

    public long maxBytes() {
        return shared.settings().maxBytes();
    }

    public long maxStoreBytes() {
        return shared.settings().maxStoreBytes();
    }

    /** How many connections the process's limit on open files leaves room for. */
    public long descriptorsForConnections() {
        return shared.admission().descriptorsForConnections();
    }

    /** Where to send those who speak HTTP to a store's port. */
    public void pointHttpTo(int port) {
        adminPort = port;
    }

    /** Fails readiness and refuses new leases. Jobs go on, and may open new connections. */
    public void beginDraining() {
        draining = true;
    }

    /** Whether a job is connected, or has just taken a lease and is still starting. */
    public boolean hasClients() {
        // Leases come first: a job that connects during these checks is then seen as awaited or as connected.
        return (leases != null && leases.anyAwaitsItsJob())
                || jobs.anyDependsOnThisServer()
                || ports().stream().anyMatch(store -> store.idleSinceMillis() == Timers.NEVER);
    }

    /** When a store last had a client: {@link Timers#NEVER} while {@link #hasClients}, and empty if none ever had. */
    public OptionalLong lastClientMillis() {
        return hasClients()
                ? OptionalLong.of(Timers.NEVER)
                : LongStream.concat(
                                ports().stream().filter(StorePort::wasUsed).mapToLong(StorePort::idleSinceMillis),
                                jobs.lastLinkedMillis())
                        .max();
    }

    /** Closes every port and connection, within a few seconds. */
    @Override
    public void close() {
        if (loops.isShuttingDown()) {
            return;
        }
        draining = true;
        if (expiry != null) {
            expiry.shutdown();
        }
        // A loop that shuts down closes its channels first, and the agents would not hear why.
        CompletableFuture.allOf(Stream.concat(ports().stream().map(StorePort::close), jobs.close().stream())
                        .toArray(CompletableFuture[]::new))
                .exceptionally(failure -> null)
                .completeOnTimeout(null, FAREWELL_WITHIN_SECONDS, TimeUnit.SECONDS)
                .join();
        loops.shutdownGracefully(0, CLOSE_WITHIN_SECONDS, TimeUnit.SECONDS)
                .awaitUninterruptibly(CLOSE_WITHIN_SECONDS, TimeUnit.SECONDS);
    }

    private static void requireName(String name) throws LeaseException {
        if (!StoreNames.PATTERN.matcher(name).matches()) {
            throw new LeaseException(Kind.BAD_NAME, "a job's name is " + StoreNames.RULE);
        }
    }

    private Leases leasesFor(String name) throws LeaseException {
        if (name.equals(DEFAULT_NAME)) {
            throw new LeaseException(Kind.CONFLICT, "the job named default is the one on --port, and is not a lease");
        } else if (leases == null) {
            throw new LeaseException(Kind.DISABLED, "this server leases no ports; start it with --lease-ports FROM-TO");
        }
        return leases;
    }
}
