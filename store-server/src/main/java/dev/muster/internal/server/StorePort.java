package dev.muster.internal.server;

import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.limits.Budget;
import dev.muster.internal.limits.Refusal;
import dev.muster.internal.limits.RefusedException;
import dev.muster.internal.runs.Session;
import dev.muster.internal.runs.Store;
import dev.muster.internal.runs.StoreSettings;
import dev.muster.internal.runs.StoreView;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.transport.Acceptor;
import dev.muster.internal.transport.ClientSocket;
import dev.muster.internal.transport.Clock;
import dev.muster.internal.transport.ListeningSocket;
import dev.muster.internal.transport.Transport;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.channel.EventLoop;
import io.netty.channel.IoEventLoop;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One store on its port. Any thread may call the public methods; the rest belong to the store's loop. */
public final class StorePort {
    private final String name;
    private final boolean leased;
    private final @Nullable Integer worldSize;
    private final Shared shared;
    private final IoEventLoop loop;
    private final Budget budget;
    private final Store store;
    private final LargeReplies largeReplies;
    private final Set<Connection> connections = new HashSet<>();
    private final ArrayDeque<Connection> toFlush = new ArrayDeque<>();

    private volatile @Nullable Acceptor acceptor;
    private volatile int port;
    private volatile long idleSinceMillis = Clock.nowMillis();
    private volatile boolean used;
    private int sessions;
    private @Nullable Future<?> timer;
    private long timerDueMillis = Timers.NEVER;

    /** What all the stores of a server share. */
    record Shared(
            ServerSettings settings,
            Budget budget,
            Admission admission,
            Telemetry telemetry,
            Supplier<String> httpHint) {}

    StorePort(String name, boolean leased, StoreSettings settings, Shared shared, EventLoop loop) {
        this.name = name;
        this.leased = leased;
        this.worldSize = settings.worldSize();
        this.shared = shared;
        this.loop = (IoEventLoop) loop;
        this.budget = shared.budget().forStore(shared.settings().maxStoreBytes());
        this.store = new Store(
                settings, budget, Clock.nowMillis(), event -> shared.telemetry().happened(name, event));
        this.largeReplies = new LargeReplies(budget, loop);
    }

    public String name() {
        return name;
    }

    public int port() {
        return port;
    }

    public boolean leased() {
        return leased;
    }

    public @Nullable Integer worldSize() {
        return worldSize;
    }

    public CompletableFuture<StoreView> snapshot() {
        return SlicedView.take(loop, () -> asEvent(() -> {}), store::census);
    }

    public CompletableFuture<Void> reset() {
        return CompletableFuture.runAsync(() -> asEvent(store::reset), loop);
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

    /** Frees the port, and closes every connection. */
    CompletableFuture<Void> close() {
        return CompletableFuture.runAsync(
                () -> {
                    if (acceptor != null) {
                        acceptor.close();
                    }
                    asEvent(() -> connections.forEach(Connection::fence));
                    asEvent(store::close);
                    largeReplies.dropIdle();
                },
                loop);
    }

    EventLoop loop() {
        return loop;
    }

    Budget budget() {
        return budget;
    }

    RequestDecoder.Limits requestLimits() {
        return shared.settings().requestLimits();
    }

    LargeReplies largeReplies() {
        return largeReplies;
    }

    String httpHint() {
        return shared.httpHint().get();
    }

    /** Tells the store the time, and returns it. Pair it with {@link #endEvent}. */
    long beginEvent() {
        long now = Clock.nowMillis();
        store.advanceTo(now);
        return now;
    }

    /** Sends the replies that the event caused, one write for each connection. */
    void endEvent() {
        budget.endTurn();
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

    Session connect(Connection connection, Session.Origin origin) {
        sessions++;
        idleSinceMillis = Timers.NEVER;
        used = true;
        return store.connect(connection, origin);
    }

    void handle(Session session, Request request) {
        shared.telemetry().requested(request.operation());
        store.handle(session, request);
    }

    /** Call it within an event. */
    void disconnect(Connection connection, @Nullable Session session) {
        connections.remove(connection);
        shared.admission().left(budget);
        if (session != null) {
            if (--sessions == 0) {
                idleSinceMillis = Clock.nowMillis();
            }
            store.disconnect(session);
        }
    }

    void refused(RefusedException why, Worker worker) {
        shared.telemetry().refused(name, why.reason(), worker, why.detail());
    }

    private void accepted(ClientSocket socket) throws IOException {
        try {
            shared.admission().admit(socket.peer().getAddress(), budget);
        } catch (RefusedException why) {
            socket.register(loop, new RefusedConnection(this, shared.admission(), socket, why)::ready);
            return;
        }
        Connection connection = new Connection(this, socket);
        connections.add(connection);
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
        asEvent(() -> {});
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
