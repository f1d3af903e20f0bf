package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.DeclaredKeys;
import dev.muster.internal.core.declared.DeclaredPlacement;
import dev.muster.internal.core.declared.Directory;
import dev.muster.internal.core.declared.Participant;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.keyspace.ParkedRequest;
import dev.muster.internal.core.keyspace.ParkedRequests;
import dev.muster.internal.core.keyspace.RepeatedReads;
import dev.muster.internal.core.lifetimes.Jobs;
import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.FollowUp;
import dev.muster.internal.core.runs.KeyLocator;
import dev.muster.internal.core.runs.Mistakes;
import dev.muster.internal.core.runs.NoPlacement;
import dev.muster.internal.core.runs.Placement;
import dev.muster.internal.core.runs.Recorder;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.runs.rules.InferredPlacement;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyClassifier;
import dev.muster.protocol.Operation;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The keys and runs behind one port, or of one job under {@code muster run}, as a state machine. The same commands give the same effects on any JVM, and after
 * {@link #toBytes} and {@link #fromBytes}. One thread owns it.
 */
public final class Store {
    /** A connection's socket, decoder and session. */
    public static final int CONNECTION_BYTES = 2560;
    /** Do not raise this. To write more state, add a version to {@link Rules}, which every reader is told. */
    private static final int FORMAT_VERSION = 5;

    private final Timers timers = new Timers();
    private final Sessions sessions = new Sessions();
    private final Mistakes mistakes = new Mistakes();
    private final Budget budget;
    private final Keyspaces keyspaces;
    private final ParkedRequests parked;
    private final Runs runs;
    private final Jobs jobs;
    private final Launches launches;
    private final KeyClassifier classifier;
    private final Placement placement;
    /** Whether agents say who each connection is. If not, {@link #directory} stays empty; if so, {@link #runs} does. */
    private final boolean isDeclared;

    private final Directory directory;
    private final DeclaredPlacement declared;
    private final BlockingRequests blocking;
    private final Requests requests;
    private final QuietReads quietReads;
    private final Lending lending;
    // These three are empty between commands.
    private boolean visitorsAreDue;
    private final ArrayDeque<FollowUp> followUps = new ArrayDeque<>();
    private List<Effect> effects = new ArrayList<>();
    private boolean failed;

    public Store(StoreSettings settings, long maxStoreBytes, long maxServerBytes) {
        this(false, settings, maxStoreBytes, maxServerBytes);
    }

    /** A store whose connections all come by {@link Command.Attach}. */
    public static Store declared(StoreSettings settings, long maxStoreBytes, long maxServerBytes) {
        return new Store(true, settings, maxStoreBytes, maxServerBytes);
    }

    private Store(boolean isDeclared, StoreSettings settings, long maxStoreBytes, long maxServerBytes) {
        this.isDeclared = isDeclared;
        Consumer<FollowUp> later = followUps::add;
        RepeatedReads reads = new RepeatedReads();
        budget = new Budget(maxStoreBytes, maxServerBytes);
        keyspaces = new Keyspaces(budget, () -> effects.add(new Effect.Recall()));
        parked = new ParkedRequests(keyspaces, reads, budget, timers);
        runs = new Runs(settings.forRuns(), sessions, keyspaces, budget, timers, later);
        jobs = new Jobs(sessions, runs, keyspaces, parked, later);
        launches = new Launches(sessions, runs::joins, keyspaces, budget, timers, later);
        classifier = new KeyClassifier(isDeclared ? List.of() : settings.keepPrefixes());
        Recorder recorder = new Recorder(runs, sessions, parked, classifier, timers, later);
        placement = settings.inferRuns() && !isDeclared
                ? new InferredPlacement(runs, sessions, recorder, timers, later)
                : new NoPlacement();
        directory = new Directory(
                sessions,
                keyspaces,
                budget,
                timers,
                later,
                ended -> effects.add(new Effect.Ended(ended.summary(), ended.roster())));
        declared = new DeclaredPlacement(
                settings.forRuns(),
                directory,
                sessions,
                timers,
                later,
                (agent, notice) -> effects.add(new Effect.Tell(agent, notice)));
        DeclaredKeys declaredKeys = new DeclaredKeys(directory, declared, timers, later);
        KeyLocator locator = isDeclared
                ? declaredKeys
                : new InferredKeys(settings.inferRuns(), runs, placement, recorder, jobs, launches);
        KeyRouter router = new KeyRouter(classifier, locator, keyspaces.get(0));
        quietReads = new QuietReads(router, declaredKeys, parked);
        lending = new Lending(router, declaredKeys);
        blocking = new BlockingRequests(router, parked, runs, recorder, timers);
        requests = new Requests(settings, router, blocking, parked, reads, recorder, budget);
    }

    /** If this throws, the state may be half changed, and so every later call throws too. */
    public List<Effect> apply(Command command) {
        requireSound();
        failed = true;
        effects = new ArrayList<>(2);
        if (command instanceof Command.Interrupt) {
            timers.hold();
        }
        for (Timers.Key due = timers.advanceTowards(command.atMillis());
                due != null;
                due = timers.advanceTowards(command.atMillis())) {
            if (due.purpose() == Timers.Purpose.QUEUE_CLAIM) {
                parked.releaseClaim(due.id());
            } else if (isDeclared) {
                declared.timerFired(due);
            } else {
                placement.timerFired(due);
            }
            settle();
        }
        if (command instanceof Command.Receive receive) {
            receive(receive);
        } else if (command instanceof Command.Connect connect) {
            connect(connect);
        } else if (command instanceof Command.Disconnect disconnect) {
            forget(sessions.find(disconnect.connection()));
        } else if (command instanceof Command.Attach attach) {
            attach(attach);
        } else if (command instanceof Command.Hear hear) {
            budget.alsoCount(0, hear.bytesInOtherStores());
            declared.hear(hear.agent(), hear.statement(), hear.isFollowOn());
        } else if (command instanceof Command.LoseAgent lost) {
            declared.agentLost(lost.agent());
        } else if (command instanceof Command.Suspect suspect) {
            declared.suspect(suspect.suspect(), new Participant.Id(suspect.agent(), suspect.declaration()));
        } else if (command instanceof Command.Proceed) {
            timers.release();
        } else if (command instanceof Command.Reset) {
            declared.reset();
            List.copyOf(runs.live()).forEach(run -> runs.close(run, Ending.Reason.RESET, null));
            launches.reset();
            jobs.reset();
            mistakes.clear();
        }
        settle();
        List<Effect> done = effects;
        effects = List.of();
        failed = false;
        return done;
    }

    /** The reply to a declared connection's request, if applying it would change nothing; or else null. */
    public @Nullable Reply peek(long connection, Request request, long nowMillis) {
        requireSound();
        Session session = isDeclared ? sessions.find(connection) : null;
        return session == null ? null : quietReads.answer(session, request, nowMillis);
    }

    /**
     * What a declared connection's agent may answer from now on, or null. Loans are no part of the state: they change no
     * reply, and only the instance that made one recalls it.
     *
     * @param answered the connection's last request
     */
    public @Nullable Loan lend(long connection, Request answered, Loan.@Nullable Span held) {
        requireSound();
        Session session = isDeclared ? sessions.find(connection) : null;
        return session == null ? null : lending.after(session, answered, held);
    }

    /** When to send a {@link Command.Tick} if nothing else happens, or {@link Timers#NEVER}. */
    public long nextDeadlineMillis() {
        return timers.nextDeadlineMillis();
    }

    /** What all the server's stores may hold together, if its disk allows less than its memory. It is not saved. */
    public void limitToDisk(long bytes) {
        budget.limitToDisk(bytes);
    }

    /** The version of the rules under which the next commands were logged. */
    public void follow(int rules) {
        timers.follow(rules);
    }

    /** The run that this declaration is in, or zero. */
    public long runOf(int agent, int declaration) {
        return directory.runOf(new Participant.Id(agent, declaration));
    }

    /** The runs that this agent's ranks are in. */
    public List<Long> runsOf(int agent) {
        return directory.runsOf(agent);
    }

    /** The bytes of its state. What waits in socket buffers is not the store's to count. */
    public long usedBytes() {
        return budget.usedBytes();
    }

    public @Nullable Worker workerOf(long connection) {
        Session session = sessions.find(connection);
        return session == null ? null : session.worker();
    }

    public StoreView view() {
        return Objects.requireNonNull(beginView().advance(Integer.MAX_VALUE));
    }

    public PartialView beginView() {
        return beginView(timers);
    }

    /** Begins a view as of the given time without moving the store's own clock, which only a command may do. */
    public PartialView beginViewAt(long nowMillis) {
        Timers clock = new Timers();
        clock.advanceTowards(Math.max(nowMillis, timers.nowMillis()));
        return beginView(clock);
    }

    private PartialView beginView(Timers clock) {
        requireSound();
        ConnectionViews connections = new ConnectionViews(sessions, runs, parked, classifier, clock);
        return isDeclared
                ? new DeclaredView(connections, directory, sessions, mistakes, keyspaces, budget, clock)
                : new ViewBuilder(connections, sessions, runs, jobs, launches, mistakes, keyspaces, budget, clock);
    }

    /** Its whole state, stored values included. The settings and limits are not part of it. */
    public byte[] toBytes() {
        return StateWriter.toBytes(this::writeTo);
    }

    public void writeTo(StateWriter out) {
        requireSound();
        out.number(FORMAT_VERSION).flag(isDeclared);
        timers.writeTo(out);
        keyspaces.writeTo(out);
        sessions.writeTo(out);
        parked.writeTo(out);
        runs.writeTo(out);
        jobs.writeTo(out);
        launches.writeTo(out);
        mistakes.writeTo(out);
        directory.writeTo(out);
        budget.writeTo(out);
    }

    public static Store fromBytes(byte[] bytes, StoreSettings settings, long maxStoreBytes, long maxServerBytes) {
        return read(new StateReader(bytes), settings, maxStoreBytes, maxServerBytes);
    }

    public static Store read(StateReader in, StoreSettings settings, long maxStoreBytes, long maxServerBytes) {
        long version = in.number();
        if (version != FORMAT_VERSION) {
            throw new IllegalArgumentException(
                    "the store was written in format " + version + ", and this reads " + FORMAT_VERSION);
        }
        Store store = new Store(in.flag(), settings, maxStoreBytes, maxServerBytes);
        store.timers.readFrom(in);
        store.keyspaces.readFrom(in);
        store.sessions.readFrom(in);
        store.parked.readFrom(in);
        store.runs.readFrom(in);
        store.jobs.readFrom(in);
        store.launches.readFrom(in);
        store.mistakes.readFrom(in);
        store.directory.readFrom(in);
        store.budget.readFrom(in);
        return store;
    }

    private void requireSound() {
        if (failed) {
            throw new IllegalStateException("the store failed in an earlier command");
        }
    }

    private void connect(Command.Connect command) {
        Session session = open(command.connection(), command.address(), command.port());
        Launches.Endpoint reached = command.reached();
        if (reached != null) {
            launches.offerAdoption(session, reached);
        }
    }

    private void attach(Command.Attach command) {
        Session session = open(command.connection(), command.agent().address(), 0);
        if (!declared.connected(session, new Participant.Id(command.agent().id(), command.declaration()))) {
            followUps.add(new FollowUp.Fence(session));
        }
    }

    private Session open(long connection, String address, int port) {
        Session session = sessions.add(connection, address, port, timers.nowMillis());
        budget.charge(CONNECTION_BYTES);
        jobs.connected(session);
        return session;
    }

    private void receive(Command.Receive command) {
        Session session = sessions.find(command.connection());
        if (session == null) {
            // It was fenced while this request was on its way.
            return;
        }
        Request request = command.request();
        if (!session.has(Trait.SPOKE)) {
            session.mark(Trait.SPOKE);
            jobs.spoke(session);
        }
        if (request.operation() != Operation.QUEUE_POP) {
            parked.releaseClaim(session.id());
        }
        if (request instanceof Request.Validate) {
            session.mark(Trait.GREETED);
        } else if (request instanceof Request.Ping ping) {
            identify(session, ping.nonce());
        } else {
            // A new request cancels the parked one. A client that times out sends no cancel up to 2.0, nor in 2.5 if
            // the server's address has no name. A late reply would be taken for the answer to its next request.
            blocking.abandon(session);
        }
        budget.alsoCount(0, command.bytesInOtherStores());
        budget.beginTurn(session.ration(), timers.nowMillis());
        try {
            send(session, requests.execute(session, request));
        } catch (RefusedException why) {
            refuse(session, why);
        }
        budget.endTurn();
    }

    /** PyTorch's greeting carries its pid. Later pings, and any from a client that has begun work, say nothing new. */
    private void identify(Session session, int nonce) {
        if (nonce > 0
                && !session.process().isKnown()
                && !session.has(Trait.USED_APPLICATION_KEY)
                && session.members().isEmpty()) {
            sessions.identify(session, nonce);
            jobs.identified(session);
        }
    }

    private void forget(@Nullable Session session) {
        if (session == null || sessions.find(session.id()) == null) {
            return;
        }
        session.mark(Trait.CLOSED);
        blocking.abandon(session);
        parked.releaseClaim(session.id());
        sessions.remove(session);
        budget.charge(-CONNECTION_BYTES);
        jobs.leaving(session);
        placement.left(session);
        declared.left(session);
        launches.left(session);
        jobs.endIfOver(launches.anyConnected());
    }

    /** Does what the command has caused for other connections, and what that causes in turn. */
    private void settle() {
        while (true) {
            FollowUp followUp = followUps.poll();
            ParkedRequests.Answer answer = followUp == null ? parked.nextAnswer() : null;
            if (followUp != null) {
                follow(followUp);
            } else if (answer != null) {
                Session session = sessions.find(answer.request().connection());
                if (session != null) {
                    reply(session, () -> blocking.answered(session, answer));
                }
            } else if (visitorsAreDue) {
                placeVisitorsAgain();
            } else {
                return;
            }
        }
    }

    /** Done once, however many runs the command has opened or ended. */
    private void placeVisitorsAgain() {
        visitorsAreDue = false;
        for (ParkedRequest request : parked.all()) {
            Session session = sessions.get(request.connection());
            if (!session.hasFormed() || !session.waiting().shape().prefix().isEmpty()) {
                followUps.add(new FollowUp.PlaceAgain(session));
            }
        }
    }

    private void follow(FollowUp followUp) {
        if (followUp instanceof FollowUp.Report report) {
            effects.add(new Effect.Report(report.event()));
        } else if (followUp instanceof FollowUp.Ended ended) {
            effects.add(new Effect.Ended(ended.run(), null));
        } else if (followUp instanceof FollowUp.Restarted) {
            effects.add(new Effect.Restarted());
        } else if (followUp instanceof FollowUp.Noted noted) {
            mistakes.add(noted.mistake());
        } else if (followUp instanceof FollowUp.Launched launched) {
            mistakes.forgetClosing(launched.id());
        } else if (followUp instanceof FollowUp.PlaceAgain again) {
            reply(again.session(), () -> blocking.placeAgain(again.session()));
        } else if (followUp instanceof FollowUp.PlaceVisitorsAgain) {
            visitorsAreDue = true;
        } else if (followUp instanceof FollowUp.Fence fence
                && sessions.find(fence.session().id()) != null) {
            effects.add(new Effect.Fence(fence.session().id()));
            forget(fence.session());
        } else if (followUp instanceof FollowUp.Formed formed && formed.member().isPresent()) {
            jobs.formed(formed.member(), formed.run());
        } else if (followUp instanceof FollowUp.Met met) {
            jobs.met(met.run());
        } else if (followUp instanceof FollowUp.RankZeroShown shown
                && shown.member().isPresent()) {
            jobs.rankZeroShown(shown.member(), shown.run());
        }
    }

    private void reply(Session session, Supplier<@Nullable Reply> work) {
        try {
            if (!session.has(Trait.CLOSED)) {
                send(session, work.get());
            }
        } catch (RefusedException why) {
            refuse(session, why);
        }
    }

    private void send(Session session, @Nullable Reply reply) {
        if (reply != null && !session.has(Trait.CLOSED)) {
            effects.add(new Effect.Send(session.id(), reply));
        }
    }

    private void refuse(Session session, RefusedException why) {
        effects.add(new Effect.Refuse(session.id(), session.worker(), why.reason(), why.detail()));
        forget(session);
    }
}
