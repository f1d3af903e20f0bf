package dev.muster.internal.host.ports;

import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.store.Store;
import dev.muster.internal.core.store.StoreEvents;
import dev.muster.internal.core.store.StoreRunner;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.host.shared.MemoryAccount;
import dev.muster.internal.host.shared.ServedStore;
import dev.muster.internal.host.shared.ServerResources;
import dev.muster.internal.host.shared.SlicedView;
import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.transport.Acceptor;
import dev.muster.internal.net.transport.ClientSocket;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.ListeningSocket;
import dev.muster.internal.net.transport.Transport;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.channel.EventLoop;
import io.netty.channel.IoEventLoop;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One store on its port, for direct clients. Any thread may call the public methods; the rest belong to the store's loop. */
public final class StorePort implements ServedStore {
    private final String name;
    private final boolean leased;
    private final StoreSettings settings;
    private final ServerResources shared;
    private final StoreRunner runner;
    private final IoEventLoop loop;
    private final MemoryAccount memory;
    private final LargeReplies largeReplies;
    private final Map<Long, Connection> connections = new HashMap<>();
    private final ArrayDeque<Connection> toFlush = new ArrayDeque<>();

    private volatile @Nullable Acceptor acceptor;
    private volatile int port;
    private volatile long idleSinceMillis = Clock.nowMillis();
    private long lastConnectionId;
    private long eventMillis;
    private volatile boolean used;
    private int sessions;
    private @Nullable Future<?> timer;
    private long timerDueMillis = Timers.NEVER;

    public StorePort(String name, boolean leased, StoreSettings settings, ServerResources shared, EventLoop loop) {
        this.name = name;
        this.leased = leased;
        this.settings = settings;
        this.shared = shared;
        this.loop = (IoEventLoop) loop;
        this.memory = shared.newAccount();
        this.largeReplies = new LargeReplies(memory, loop);
        this.runner = new StoreRunner(name, this::newStore, new Sockets());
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
        return SlicedView.take(loop, this::tick, () -> runner.store().beginView(), memory::bufferBytes);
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
    public void listen(@Nullable InetAddress bind, int wanted) throws IOException {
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
    public long idleSinceMillis() {
        return idleSinceMillis;
    }

    /** Whether any connection has ever spoken. */
    public boolean wasUsed() {
        return used;
    }

    /** Frees the port, and closes every connection. */
    public CompletableFuture<Void> close() {
        return CompletableFuture.supplyAsync(this::closeOnLoop, loop).thenCompose(portIsFree -> portIsFree);
    }

    private CompletableFuture<Void> closeOnLoop() {
        CompletableFuture<Void> portIsFree =
                acceptor == null ? CompletableFuture.completedFuture(null) : acceptor.close();
        runner.abandon(Clock.nowMillis());
        asEvent(() -> connections.values().forEach(Connection::fence));
        runner.replace(newStore());
        largeReplies.dropIdle();
        return portIsFree;
    }

    public EventLoop loop() {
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
        int adminPort = shared.adminPort().getAsInt();
        return "This port speaks PyTorch's TCPStore protocol. Muster's status page and metrics are on its admin port"
                + (adminPort == 0 ? "." : ", " + adminPort + ".");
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
        long due = runner.store().nextDeadlineMillis();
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
        shared.telemetry().requested(request.operation(), false);
        apply(new Command.Receive(eventMillis, connection, request, memory.stateInOtherStores()));
    }

    /** Call it within an event. */
    void disconnect(Connection connection) {
        shared.admission().left();
        if (connection.hasSpoken() && --sessions == 0) {
            idleSinceMillis = Clock.nowMillis();
        }
        apply(new Command.Disconnect(eventMillis, connection.id()));
        connections.remove(connection.id());
    }

    @Nullable
    Worker workerOf(long connection) {
        return runner.store().workerOf(connection);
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
        Connection connection = new Connection(++lastConnectionId, this, socket);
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
        try {
            runner.apply(command);
        } catch (Error fault) {
            runner.fail(fault);
        }
    }

    private Connection connection(long id) {
        return Objects.requireNonNull(connections.get(id), "the store knows a connection that has closed");
    }

    private Store newStore() {
        return new Store(
                settings, shared.settings().maxStoreBytes(), shared.settings().maxBytes());
    }

    private void asEvent(Runnable action) {
        beginEvent();
        try {
            action.run();
        } finally {
            endEvent();
        }
    }

    private final class Sockets implements StoreRunner.Owner {
        @Override
        public void send(long connection, Reply reply) {
            connection(connection).send(reply);
        }

        @Override
        public void close(long connection) {
            connection(connection).fence();
        }

        @Override
        public int connections() {
            return connections.size();
        }

        @Override
        public void closeAll() {
            connections.values().forEach(Connection::fence);
        }

        @Override
        public StoreEvents events() {
            return shared.telemetry();
        }

        @Override
        public void holds(long bytes) {
            memory.setState(bytes);
        }
    }
}
