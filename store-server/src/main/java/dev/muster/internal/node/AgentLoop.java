package dev.muster.internal.node;

import dev.muster.internal.explain.attempts.CommandState;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.webhook.Webhook;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.common.JobListing;
import dev.muster.internal.node.common.Loops;
import dev.muster.internal.node.hook.Declarations;
import dev.muster.internal.node.hook.HookSocket;
import dev.muster.internal.node.hook.Hooks;
import dev.muster.internal.node.link.AgentLink;
import dev.muster.internal.node.link.CommandFailure;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Dialer;
import dev.muster.internal.node.link.EmbeddedHost;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Homes;
import dev.muster.internal.node.link.JobId;
import dev.muster.internal.node.link.LinkCredentials;
import dev.muster.internal.node.link.Links;
import dev.muster.internal.node.link.Peers;
import dev.muster.internal.node.link.Registrations;
import dev.muster.internal.node.process.JobProcesses;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.rendezvous.HeldPorts;
import dev.muster.internal.node.rendezvous.Node;
import dev.muster.internal.node.rendezvous.Places;
import dev.muster.internal.node.rendezvous.PortClient;
import dev.muster.internal.node.rendezvous.Prober;
import dev.muster.internal.node.rendezvous.RendezvousContext;
import dev.muster.internal.node.rendezvous.SpawnCalls;
import dev.muster.internal.node.watch.Periods;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.channel.epoll.Epoll;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Joins the command's hooks to their servers, on a loop of its own. Its methods block, and are for the main thread. */
final class AgentLoop {
    /**
     * The delay before {@code --on-failure stop} acts, so that ranks which notice the failure can print their error.
     */
    private static final long STOP_AFTER_SECONDS = 2;

    private static final long LEAVE_MILLIS = 1000;

    /** How long the other nodes' ranks may take to finish, once this node's command has ended. */
    private static final long PEERS_MILLIS = 5000;

    /** And then how long their agents may take to hear the rest. */
    private static final long PEERS_AGENTS_MILLIS = 500;

    private static final long POLL_MILLIS = 20;

    private final Node node;
    private final EmbeddedHost embedded;
    private final EventLoop loop;
    private final Homes homes;
    private final Places places;
    private final CommandReport report;
    private final Console console;
    private final Links links;
    private final Announcer announcer;
    private final WarmUp warmUp = new WarmUp();
    private volatile Channel socket;
    private @Nullable Hooks hooks;
    private @Nullable Overseer overseer;

    /** Throws unless the server takes a link of the job. */
    AgentLoop(
            Node node,
            AgentSettings settings,
            EmbeddedHost.Starter host,
            CommandReport report,
            Console console,
            @Nullable Webhook webhook)
            throws AgentException {
        if (!Epoll.isAvailable()) {
            throw new AgentException("cannot load the native code that run needs: " + Epoll.unavailabilityCause());
        }
        this.node = node;
        this.report = report;
        this.console = console;
        LinkCredentials credentials =
                settings.servers().isEmpty() ? LinkCredentials.NONE : LinkCredentials.read(settings.security());
        embedded = host.start();
        loop = embedded.loop();
        Home server = settings.servers().isEmpty()
                ? null
                : Home.server(new Dialer(loop, settings.servers(), credentials), credentials);
        homes = new Homes(
                loop,
                Home.embedded(node.commandId(), node.host(), embedded.page(), embedded),
                server,
                !credentials.isEmpty());
        places = new Places(node, homes, settings.job());
        links = new Links(loop, node.host(), node.commandId(), places.ownJob().name(), settings, report, console);
        listJobs(settings);
        announcer = new Announcer(webhook, settings, links, report);
        JobId shown = server == null
                ? places.ownJob()
                : new JobId(server, places.ownJob().name());
        try {
            console.say("status page at "
                    + shown.home()
                            .statusPage(start(() -> links.of(shown)).join().server()));
        } catch (CompletionException e) {
            throw new AgentException(AgentException.messageOf(e));
        }
        socket = listen();
    }

    private void listJobs(AgentSettings settings) {
        JobListing listing = new JobListing(new JobListing.Entry(
                settings.servers().isEmpty() ? JobListing.Kind.OWN : JobListing.Kind.OWN_WITH_SERVER,
                "",
                embedded.page(),
                AgentSettings.Security.NONE));
        links.onOpen(link -> {
            Home home = link.job().home();
            if (home.kind() != Home.Kind.EMBEDDED) {
                listing.add(home.listing(link.job().name(), link.server(), settings.security()));
            }
        });
    }

    private Channel listen() throws AgentException {
        return HookSocket.listen(
                loop, socketName(node), call -> Objects.requireNonNull(hooks).handle(call));
    }

    /** How often the hook is to take a sample. */
    long sampleMillis() {
        return new Periods(links.stallAfterMillis()).sampleMillis();
    }

    static String socketName(Node node) {
        return "muster-" + node.commandId();
    }

    void serve(Supervisor supervisor, AgentSettings settings, Runnable beforeWorkersStart) {
        loop.execute(() -> {
            Registrations registrations = new Registrations(links, homes);
            HeldPorts ports =
                    new HeldPorts(loop, new PortClient.Services(node, homes, places, registrations, embedded, console));
            RendezvousContext context = new RendezvousContext(
                    loop,
                    node,
                    homes,
                    places,
                    links,
                    ports,
                    new Prober(loop, node),
                    new SpawnCalls(),
                    supervisor,
                    console);
            links.heed(supervisor::wasAskedToStop);
            hooks = new Hooks(
                    context,
                    new Declarations(context, registrations, report, settings.hangDetection()),
                    report,
                    beforeWorkersStart);
            if (settings.onFailure() == AgentSettings.OnFailure.STOP) {
                links.onFailure((link, run) ->
                        loop.schedule(() -> stopRanks(supervisor, link, run), STOP_AFTER_SECONDS, TimeUnit.SECONDS));
            }
            overseer = new Overseer(loop, settings, supervisor, links, hooks.trapped(), report, console, announcer);
            hooks.onRank(pid -> {
                warmUp.stop();
                Objects.requireNonNull(overseer).rankCame(pid);
            });
            socket.config().setAutoRead(true);
        });
        warmUp.start(embedded::startScratchHost, socketName(node));
    }

    List<Long> ranks() {
        afterPendingInput(() -> {});
        return fromHooks(Hooks::ranks);
    }

    /**
     * Closes the hook's socket unless a rank or launcher is alive, and returns whether it did. A process that starts
     * later uses PyTorch's own store.
     */
    boolean closeIfIdle() {
        afterPendingInput(() -> {});
        return fromHooks(its -> {
            boolean isIdle = !its.hasRankOrLauncher();
            if (isIdle) {
                socket.close();
            }
            return isIdle;
        });
    }

    /**
     * Notes that the command has ended. Pending reports are handled first, so that a rank which died earlier counts as
     * failed and not as stopped.
     */
    void commandEnded() {
        warmUp.stop();
        hearLastReports();
        afterPendingInput(() -> Objects.requireNonNull(hooks).commandEnded());
    }

    /** For the next start of the command. */
    void beginAttempt() throws AgentException {
        if (!socket.isOpen()) {
            socket = listen();
        }
        onLoop(() -> {
            Objects.requireNonNull(hooks).beginAttempt();
            links.beginAttempt();
            socket.config().setAutoRead(true);
        });
    }

    /** Gives up every declaration, which frees the ports. */
    void release() {
        hearLastReports();
        afterPendingInput(() -> Objects.requireNonNull(hooks).forgetAll());
    }

    /** The other nodes may need these ranks' last writes, so this waits for a server that is away. */
    void catchUp() {
        start(links::catchUp).join();
    }

    /** Waits until the servers have heard it. */
    void tellServers(CommandFailure failure) {
        start(() -> links.commandFailed(failure)).join();
    }

    <T> T fromHooks(Function<Hooks, T> question) {
        return fromLoop(() -> question.apply(Objects.requireNonNull(hooks)));
    }

    <T extends @Nullable Object> T fromOverseer(Function<Overseer, T> question) {
        return this.<T>fromLoop(() -> question.apply(Objects.requireNonNull(overseer)));
    }

    <T> T fromPeers(Function<Peers, T> question) {
        return fromLoop(() -> question.apply(links.peers()));
    }

    /** The runs that this agent has served, for when its command is over. */
    List<PastRun> servedRuns() {
        return embedded.finishHistory();
    }

    /** The same at any time. Those that are under way have no ending. */
    List<PastRun> servedRunsSoFar() {
        return embedded.historySoFar(node.host());
    }

    /** Whether its ranks or its torchrun use a store on another node, which then keeps the record. */
    boolean isServedByAPeer() {
        return fromLoop(links::usesAPeer);
    }

    String jobName() {
        return places.ownJob().name();
    }

    /** Those that a lost node would have saved, by the id of its command. */
    Map<String, List<PastRun>> runsOfLostNodes() {
        return fromLoop(links.lostHistory()::runsByKeeper);
    }

    void say(CommandState.Standing standing) {
        onLoop(() -> Objects.requireNonNull(overseer).say(standing));
    }

    void announce(Consumer<Announcer> news) {
        onLoop(() -> news.accept(announcer));
    }

    void closeUnformedRuns() {
        onLoop(() -> Objects.requireNonNull(hooks).closeUnformedRuns());
    }

    private <T extends @Nullable Object> T fromLoop(Supplier<T> question) {
        return CompletableFuture.<T>supplyAsync(question, loop).join();
    }

    private void onLoop(Runnable task) {
        CompletableFuture.runAsync(task, loop).join();
    }

    /** Ends the links, so that no server waits for this node to return. */
    void leave() {
        CompletableFuture<Void> left = start(links::leave);
        // Not Java's own timer, which would have to start a thread now.
        loop.schedule(() -> left.complete(null), LEAVE_MILLIS, TimeUnit.MILLISECONDS);
        left.join();
    }

    private void hearLastReports() {
        afterPendingInput(() -> {});
        start(() -> Objects.requireNonNull(hooks).reportsAreIn()).join();
    }

    /**
     * The other nodes' reports need this agent's store. It does not stay for long, as PyTorch's store would have gone by
     * now, and they may be waiting for whatever follows this command.
     */
    void awaitPeers() {
        awaitPeersWhile(PEERS_MILLIS, () -> embedded.isInUse(places.ownJob().name()));
        embedded.sayGoodbye(places.ownJob().name());
        awaitPeersWhile(PEERS_AGENTS_MILLIS, () -> true);
    }

    private void awaitPeersWhile(long mostMillis, BooleanSupplier isWorthIt) {
        long deadline = Clock.nowMillis() + mostMillis;
        while (fromLoop(embedded::hasPeers) && isWorthIt.getAsBoolean() && Clock.nowMillis() < deadline) {
            loop.schedule(() -> {}, POLL_MILLIS, TimeUnit.MILLISECONDS).awaitUninterruptibly();
        }
    }

    private void stopRanks(Supervisor supervisor, AgentLink link, long run) {
        List<Long> pids = Objects.requireNonNull(hooks).markRanksStopped(link, run);
        if (!pids.isEmpty()) {
            console.say("run " + run + " has failed, so --on-failure stop ends its "
                    + Phrases.count(pids.size(), "rank") + " here.");
            new Thread(() -> supervisor.job().endRanks(pids, JobProcesses.Pace.PATIENT), "stop").start();
        }
    }

    private void afterPendingInput(Runnable task) {
        CompletableFuture.runAsync(task, later -> Loops.afterPendingInput(loop, later))
                .join();
    }

    private <T> CompletableFuture<T> start(Supplier<CompletableFuture<T>> work) {
        return CompletableFuture.supplyAsync(work, loop).thenCompose(result -> result);
    }
}
