package dev.muster.internal.server;

import dev.muster.internal.declared.Agent;
import dev.muster.internal.declared.Notice;
import dev.muster.internal.lifetimes.Launches;
import dev.muster.internal.limits.Refusal;
import dev.muster.internal.limits.RefusedException;
import dev.muster.internal.link.PortAnswer;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.store.Command;
import dev.muster.internal.store.Effect;
import dev.muster.internal.store.Store;
import dev.muster.internal.store.StoreSettings;
import dev.muster.internal.store.StoreView;
import dev.muster.internal.time.Timers;
import dev.muster.internal.transport.Acceptor;
import dev.muster.internal.transport.ClientSocket;
import dev.muster.internal.transport.Clock;
import dev.muster.internal.transport.ListeningSocket;
import dev.muster.internal.transport.Transport;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.channel.EventLoop;
import io.netty.channel.IoEventLoop;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.IntSupplier;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One store, on its port or behind the links of a job. Any thread may call the public methods; the rest belong to the store's loop. */
public final class StorePort implements ServedStore {
    private final String name;
    private final boolean leased;
    private final StoreSettings settings;
    private final Shared shared;
    private final @Nullable Agents agents;
    private final IoEventLoop loop;
    private final MemoryAccount memory;
    private final LargeReplies largeReplies;
    private final Map<Long, Connection> connections = new HashMap<>();
    private final ArrayDeque<Connection> toFlush = new ArrayDeque<>();

    private volatile @Nullable Acceptor acceptor;
    private volatile int port;
    private volatile long idleSinceMillis = Clock.nowMillis();
    private Store store;
    private long lastConnectionId;
    private long eventMillis;
    private volatile boolean used;
    private volatile boolean heardAnAgent;
    private boolean closed;
    private int sessions;
    private @Nullable Future<?> timer;
    private long timerDueMillis = Timers.NEVER;

    /** What all the stores of a server share. */
    record Shared(
            ServerSettings settings,
            MemoryAccount.Totals memory,
            Admission admission,
            Telemetry telemetry,
            Supplier<String> httpHint,
            IntSupplier adminPort) {}

    /** The agents of a job's store. */
    interface Agents {
        void tell(int agent, Notice notice);

        void recallCopies();

        void dismissAll(String reason);
    }

    StorePort(String name, boolean leased, StoreSettings settings, Shared shared, EventLoop loop) {
        this(name, leased, settings, shared, loop, null);
    }

    /** A job's store, which opens no port. */
    StorePort(String name, Shared shared, EventLoop loop, Agents agents) {
        this(name, false, shared.settings().store().withWorldSize(null), shared, loop, agents);
    }

    private StorePort(
            String name,
            boolean leased,
            StoreSettings settings,
            Shared shared,
            EventLoop loop,
            @Nullable Agents agents) {
        this.agents = agents;
        this.name = name;
        this.leased = leased;
        this.settings = settings;
        this.shared = shared;
        this.loop = (IoEventLoop) loop;
        this.memory = new MemoryAccount(
                shared.memory(),
                shared.settings().maxStoreBytes(),
                shared.settings().maxBytes());
        this.store = newStore();
        this.largeReplies = new LargeReplies(memory, loop);
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public int port() {
        return port;
    }

    @Override
    public boolean leased() {
        return leased;
    }

    public @Nullable Integer worldSize() {
        return settings.worldSize();
    }

    @Override
    public CompletableFuture<StoreView> view() {
        return SlicedView.take(loop, this::tick, () -> store.beginView(), memory::bufferBytes);
    }

    @Override
    public CompletableFuture<Void> reset() {
        return CompletableFuture.runAsync(() -> asEvent(() -> apply(new Command.Reset(eventMillis))), loop);
    }

    /**
     * Opens the port. If that fails, another port may be tried.
     *
     * @param bind null for every address, IPv4 and IPv6
     */
    void listen(@Nullable InetAddress bind, int wanted) throws IOException {
        ListeningSocket socket =
                Transport.listenForStore(bind, wanted, shared.settings().deadAfter());
        port = socket.port();
        acceptor = Acceptor.start(
                socket,
                loop,
                this::accepted,
                why -> shared.telemetry().refused(name, Refusal.FILE_DESCRIPTORS, null, why));
    }

    /** When the last connection that had spoken left, or {@link Timers#NEVER} while one is here. */
    long idleSinceMillis() {
        return idleSinceMillis;
    }

    /** Whether any connection has ever spoken. */
    boolean wasUsed() {
        return used;
    }

    /** Whether any process of its job has ever declared itself. */
    public boolean hasHeardAnAgent() {
        return heardAnAgent;
    }

    /** Frees the port, and closes every connection. */
    CompletableFuture<Void> close() {
        return CompletableFuture.supplyAsync(this::closeOnLoop, loop).thenCompose(portIsFree -> portIsFree);
    }

    private CompletableFuture<Void> closeOnLoop() {
        CompletableFuture<Void> portIsFree =
                acceptor == null ? CompletableFuture.completedFuture(null) : acceptor.close();
        dismissAgents("the server is stopping");
        closed = true;
        shared.telemetry().outcomes().abandoned(name, store.view().runs(), Clock.nowMillis());
        asEvent(() -> connections.values().forEach(Connection::fence));
        store = newStore();
        memory.setState(0);
        largeReplies.dropIdle();
        return portIsFree;
    }

    EventLoop loop() {
        return loop;
    }

    MemoryAccount memory() {
        return memory;
    }

    RequestDecoder.Limits requestLimits() {
        return shared.settings().requestLimits();
    }

    LargeReplies largeReplies() {
        return largeReplies;
    }

    /** What a {@code muster run} is told when it asks who holds this port. */
    PortAnswer answerToAgents() {
        return new PortAnswer.Server(shared.adminPort().getAsInt(), name);
    }

    String httpHint() {
        return shared.httpHint().get();
    }

    /** Returns the time that the commands of this event will carry. Pair it with {@link #endEvent}. */
    long beginEvent() {
        eventMillis = Clock.nowMillis();
        return eventMillis;
    }

    /** Sends the replies that the event caused, one write for each connection. */
    void endEvent() {
        memory.endTurn();
        for (Connection connection = toFlush.poll(); connection != null; connection = toFlush.poll()) {
            connection.flush();
        }
        long due = store.nextDeadlineMillis();
        if (due < timerDueMillis && !loop.isShuttingDown()) {
            if (timer != null) {
                timer.cancel(false);
            }
            timerDueMillis = due;
            timer = loop.schedule(this::timerFired, due - Clock.nowMillis(), TimeUnit.MILLISECONDS);
        }
    }

    void flushAtEndOfEvent(Connection connection) {
        toFlush.add(connection);
    }

    void spoke() {
        sessions++;
        idleSinceMillis = Timers.NEVER;
        used = true;
    }

    void receive(long connection, Request request) {
        shared.telemetry().requested(request.operation());
        apply(new Command.Receive(eventMillis, connection, request, memory.stateInOtherStores()));
    }

    /** Applies a command of an agent's, as an event of its own. */
    void command(LongFunction<Command> atMillis) {
        asEvent(() -> {
            Command command = atMillis.apply(eventMillis);
            if (command instanceof Command.Hear) {
                heardAnAgent = true;
            }
            apply(command);
        });
    }

    /** Serves a connection that has come through a link. Throws if it is refused. */
    void attach(LinkStream stream, Agent agent, int declaration) {
        shared.admission().admitStream(memory);
        long id = ++lastConnectionId;
        Connection connection =
                new Connection(id, this, stream, read -> stream.offer(held -> store.lend(id, read, held)));
        connections.put(connection.id(), connection);
        stream.register(loop, connection::ready);
        command(at -> new Command.Attach(at, connection.id(), agent, declaration));
    }

    /** Call it within an event. */
    void disconnect(Connection connection) {
        if (agents == null) {
            shared.admission().left();
        } else {
            shared.admission().streamLeft();
        }
        if (connection.hasSpoken() && --sessions == 0) {
            idleSinceMillis = Clock.nowMillis();
        }
        apply(new Command.Disconnect(eventMillis, connection.id()));
        connections.remove(connection.id());
    }

    @Nullable
    Worker workerOf(long connection) {
        return store.workerOf(connection);
    }

    void refused(RefusedException why, Worker worker) {
        shared.telemetry().refused(name, why.reason(), worker, why.detail());
    }

    private void accepted(ClientSocket socket) throws IOException {
        try {
            shared.admission().admit(socket.peer().getAddress(), memory::requireRoomForConnection);
        } catch (RefusedException why) {
            socket.register(loop, new RefusedConnection(this, shared.admission(), socket, why)::ready);
            return;
        }
        Connection connection = new Connection(++lastConnectionId, this, socket, null);
        connections.put(connection.id(), connection);
        String address = NetUtil.toAddressString(socket.peer().getAddress());
        Launches.Endpoint reached = settings.adoptWorkers()
                ? new Launches.Endpoint(NetUtil.toAddressString(socket.localAddress()), port)
                : null;
        asEvent(() -> apply(new Command.Connect(
                eventMillis, connection.id(), address, socket.peer().getPort(), reached)));
        try {
            socket.register(loop, connection::ready);
        } catch (IOException e) {
            asEvent(connection::fence);
            throw e;
        }
    }

    private void timerFired() {
        timer = null;
        timerDueMillis = Timers.NEVER;
        tick();
    }

    private void tick() {
        asEvent(() -> apply(new Command.Tick(eventMillis)));
    }

    private void apply(Command command) {
        List<Effect> effects;
        try {
            effects = store.apply(command);
        } catch (RuntimeException | Error fault) {
            startAfresh(fault);
            return;
        }
        memory.setState(store.usedBytes());
        for (int i = 0; i < effects.size(); i++) {
            carryOut(effects.get(i));
        }
    }

    private void carryOut(Effect effect) {
        if (effect instanceof Effect.Send send) {
            connection(send.connection()).send(send.reply());
        } else if (effect instanceof Effect.Fence fence) {
            connection(fence.connection()).fence();
        } else if (effect instanceof Effect.Refuse refuse) {
            connection(refuse.connection()).refuse(refuse.reason().because(refuse.detail()), refuse.worker());
        } else if (effect instanceof Effect.Tell tell && agents != null) {
            agents.tell(tell.agent(), tell.notice());
        } else if (effect instanceof Effect.Recall && agents != null) {
            agents.recallCopies();
        } else if (effect instanceof Effect.Report report) {
            shared.telemetry().happened(name, report.event());
        } else if (effect instanceof Effect.Ended ended && !closed) {
            shared.telemetry()
                    .outcomes()
                    .ended(new Outcomes.Ended(name, ended.run(), ended.roster(), false), eventMillis);
        } else if (effect instanceof Effect.Restarted) {
            shared.telemetry().outcomes().restarted(name, eventMillis);
        }
    }

    private Connection connection(long id) {
        return Objects.requireNonNull(connections.get(id), "the store knows a connection that has closed");
    }

    /** A store that threw may be half changed, and wrong answers would be worse than closed connections. */
    private void startAfresh(Throwable fault) {
        store = newStore();
        memory.setState(0);
        shared.telemetry().storeFailed(name, connections.size(), fault);
        dismissAgents("the job's store met an internal error");
        connections.values().forEach(Connection::fence);
    }

    private void dismissAgents(String reason) {
        if (agents != null) {
            agents.dismissAll(reason);
        }
    }

    private Store newStore() {
        long storeBytes = shared.settings().maxStoreBytes();
        long serverBytes = shared.settings().maxBytes();
        return agents == null
                ? new Store(settings, storeBytes, serverBytes)
                : Store.declared(settings, storeBytes, serverBytes);
    }

    private void asEvent(Runnable action) {
        beginEvent();
        try {
            action.run();
        } finally {
            endEvent();
        }
    }
}
