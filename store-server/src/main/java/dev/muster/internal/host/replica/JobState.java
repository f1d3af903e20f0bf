package dev.muster.internal.host.replica;

import dev.muster.internal.core.declared.Agent;
import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.store.Loan;
import dev.muster.internal.core.store.PartialView;
import dev.muster.internal.core.store.StoreEvents;
import dev.muster.internal.core.store.StoreRunner;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** One job's store with its links, as every member has it. */
public final class JobState {
    /** What the job needs of the other jobs. */
    interface Context {
        SharedSettings settings();

        Request join(List<Blob> pieces);

        int rules();

        long diskBytes();

        long nowMillis();

        long usedBytes();

        int connections();

        Observer observer();

        /** Null where the history is kept outside the log. */
        @Nullable
        Archive archive();

        void digest(long value);

        void ended(LinkState link);
    }

    private static final int LINK_BYTES = 4096;

    private final String name;
    private final Context all;
    private final Map<Integer, LinkState> links = new LinkedHashMap<>();
    private final Map<Long, LinkState.OpenStream> streams = new HashMap<>();
    private final Presence presence = new Presence();

    private final StoreRunner runner;

    private long lastConnection;
    private long pieceBytes;
    private long stallAfterMillis = -1;
    private long idleSinceMillis;
    private int lastAgent;
    private boolean hasHeardAnAgent;
    private boolean hasToldOfFailure;

    JobState(String name, Context all) {
        this.name = name;
        this.all = all;
        this.runner = new StoreRunner(name, () -> all.settings().newStore(), new Connections());
    }

    public String name() {
        return name;
    }

    /** What the newest agent asked for, or negative to use the server's {@code --stall-after}. */
    public long stallAfterMillis() {
        return stallAfterMillis;
    }

    public Outage outage() {
        return presence.outage();
    }

    public boolean hasHeardAnAgent() {
        return hasHeardAnAgent;
    }

    /** When its last link ended, or {@link Timers#NEVER}. */
    public long idleSinceMillis() {
        return links.isEmpty() ? idleSinceMillis : Timers.NEVER;
    }

    public Absences absences() {
        return presence.absences(links.values());
    }

    public PartialView beginView(long nowMillis) {
        return runner.store().beginViewAt(nowMillis);
    }

    long usedBytes() {
        long arriving = all.rules() < Rules.THIRD ? 2 * pieceBytes : pieceBytes;
        return runner.store().usedBytes() + arriving + (long) LINK_BYTES * links.size();
    }

    int streams() {
        return streams.size();
    }

    long nextDeadlineMillis() {
        return runner.store().nextDeadlineMillis();
    }

    List<LinkState> links() {
        return List.copyOf(links.values());
    }

    @Nullable
    Reply peek(LinkState.OpenStream stream, Request request, long nowMillis) {
        return runner.store().peek(stream.connection, request, nowMillis);
    }

    @Nullable
    Loan lend(LinkState.OpenStream stream, Request answered, Loan.@Nullable Span held) {
        return runner.store().lend(stream.connection, answered, held);
    }

    /** Adds a link. Throws if that would break a limit. */
    LinkState add(Step.Join join) {
        requireRoomForConnection();
        // A new command of the same job must not inherit the --stall-after of the last one.
        if (join.hello().stallAfterMillis() >= 0 || links.isEmpty()) {
            stallAfterMillis = join.hello().stallAfterMillis();
        }
        hasToldOfFailure = false;
        LinkState link = new LinkState(
                join.link(),
                this,
                new Agent(++lastAgent, join.address(), join.hello().host()),
                all.nowMillis());
        link.setGiveUpAfterMillis(join.hello().giveUpAfterMillis());
        links.put(lastAgent, link);
        return link;
    }

    void leaderChanged(long servedUntilMillis, boolean hasNewSettings) {
        if (hasNewSettings) {
            runner.replace(
                    all.settings().readStore(new StateReader(runner.store().toBytes())));
        }
        if (!links.isEmpty()) {
            presence.leaderChanged(servedUntilMillis, all.nowMillis());
            links().forEach(link -> setAbsent(link, true));
        }
    }

    void drop(LinkState link) {
        presence.drop(link.agent().id(), runner.store().runsOf(link.agent().id()));
        setAbsent(link, true);
    }

    void setAbsent(LinkState link, boolean absent) {
        if (absent && presence.leave(link)) {
            apply(new Command.Interrupt(all.nowMillis()));
        } else if (!absent && presence.settle(link, all.nowMillis())) {
            apply(new Command.Proceed(all.nowMillis()));
        }
    }

    void hear(LinkState link, Step.Hear heard) {
        try {
            if (heard.frame() instanceof Frame.RequestPart part) {
                ask(link.stream(part.stream()), heard.number(), part);
            } else if (link.advanceTo(heard.number())) {
                hearOnce(link, heard.frame(), heard.isFollowOn());
            }
            if (link.isOwedTooMuch()) {
                throw Refusal.BAD_REQUEST.because("it does not acknowledge what it is sent");
            }
        } catch (RefusedException why) {
            note(why, link.worker());
            end(link, "the server closed it (" + why.reason().label() + "): " + why.detail());
        }
    }

    /** Ends a link for good. Its ranks count as crashed, as they have lost their store. */
    void end(LinkState link, String reason) {
        if (links.remove(link.agent().id()) != null) {
            all.ended(link);
            all.observer().dismissed(link.id(), reason);
            idleSinceMillis = all.nowMillis();
            link.streams().forEach(this::disconnect);
            apply(new Command.LoseAgent(all.nowMillis(), link.agent().id()));
            setAbsent(link, false);
        }
    }

    void apply(Command command) {
        runner.store().limitToDisk(all.diskBytes());
        runner.store().follow(all.rules());
        runner.apply(command);
    }

    void fail(Throwable fault) {
        runner.fail(fault);
    }

    /** Its server is stopping, and takes the keys with it. */
    void abandon(long nowMillis) {
        runner.abandon(nowMillis);
    }

    private void hearOnce(LinkState link, Frame frame, boolean isFollowOn) {
        if (frame instanceof Frame.Say say) {
            link.hear(say.statement());
            hasHeardAnAgent = true;
            if (isFollowOn) {
                suspectDropped(link.agent().id(), say.statement().declaration());
            }
            apply(new Command.Hear(all.nowMillis(), link.agent(), say.statement(), isFollowOn, bytesElsewhere()));
        } else if (frame instanceof Frame.Open open) {
            open(link, open);
        } else if (frame instanceof Frame.Close close) {
            disconnect(link.stream(close.stream()));
        } else if (frame instanceof Frame.Reject reject) {
            refuse(link.stream(reject.stream()), reject.reason().because(reject.detail()));
        } else if (frame instanceof Frame.CommandFailed how) {
            commandFailed(new FailedCommand(name, link.agent().host(), link.openedAtMillis(), all.nowMillis(), how));
        } else {
            end(link, "the agent said goodbye");
        }
    }

    private void suspectDropped(int witness, int declaration) {
        for (int suspect : presence.takeSuspects(runner.store().runOf(witness, declaration))) {
            apply(new Command.Suspect(all.nowMillis(), suspect, witness, declaration));
        }
    }

    /** Every node of a job may report its command's failure. Only the first is kept, as it is nearest to the cause. After a restart only that node reports it. */
    private void commandFailed(FailedCommand command) {
        if (!hasToldOfFailure || command.how().wasRestarted()) {
            hasToldOfFailure = true;
            Archive archive = all.archive();
            if (archive != null) {
                archive.ended(command);
            }
            all.observer().events().commandFailed(command);
        }
    }

    private void open(LinkState link, Frame.Open open) {
        LinkState.OpenStream stream = link.open(open, ++lastConnection);
        try {
            requireRoomForConnection();
            streams.put(stream.connection, stream);
            apply(new Command.Attach(all.nowMillis(), stream.connection, link.agent(), open.declaration()));
        } catch (RefusedException why) {
            refuse(stream, why);
        }
    }

    private void ask(LinkState.@Nullable OpenStream stream, long number, Frame.RequestPart part) {
        if (stream == null || (stream.hasApplied(number) && !all.settings().appliesRepeats())) {
            return;
        }
        try {
            stream.add(number, part.bytes());
            pieceBytes += part.bytes().length();
            if (part.part() == Frame.Part.MORE && part.bytes().length() != Link.MOST_DATA_BYTES) {
                throw Refusal.BAD_REQUEST.because("its agent cut a request into pieces of the wrong size");
            } else if (part.part() == Frame.Part.MORE) {
                Budget budget = budget();
                budget.require(part.bytes().length(), Budget.Need.BULK);
                // Decoding the request will take as much again.
                budget.requireScratch(all.rules() < Rules.THIRD ? 0 : stream.pieceBytes());
                return;
            }
            pieceBytes -= stream.pieceBytes();
            Request request = all.join(stream.takePieces());
            all.observer().events().requested(request.operation(), all.archive() != null);
            apply(new Command.Receive(all.nowMillis(), stream.connection, request, bytesElsewhere()));
        } catch (RefusedException why) {
            refuse(stream, why);
        }
    }

    private void owe(LinkState link, LongFunction<Output> numbered) {
        Output output = link.owe(numbered);
        all.digest(link.id() + output.digest());
        all.observer().owes(link, output);
    }

    private void refuse(LinkState.@Nullable OpenStream stream, RefusedException why) {
        if (stream != null) {
            note(why, Objects.requireNonNullElse(runner.store().workerOf(stream.connection), stream.link.worker()));
            close(stream);
            apply(new Command.Disconnect(all.nowMillis(), stream.connection));
        }
    }

    private void close(LinkState.@Nullable OpenStream stream) {
        if (stream != null) {
            forget(stream);
            owe(stream.link, number -> new Output.Message(number, new Frame.Close(stream.id)));
        }
    }

    private void disconnect(LinkState.@Nullable OpenStream stream) {
        if (stream != null) {
            forget(stream);
            apply(new Command.Disconnect(all.nowMillis(), stream.connection));
        }
    }

    private void forget(LinkState.OpenStream stream) {
        pieceBytes -= stream.pieceBytes();
        stream.takePieces();
        streams.remove(stream.connection);
        stream.link.remove(stream);
    }

    private void note(RefusedException why, Worker worker) {
        all.observer().events().refused(name, why.reason(), worker, why.detail());
    }

    private void requireRoomForConnection() {
        if (all.connections() >= all.settings().maxConnections()) {
            throw Refusal.CONNECTIONS.because("it would have been one more connection; the limit is "
                    + all.settings().maxConnections());
        }
        budget().require(LINK_BYTES, Budget.Need.ESSENTIAL);
    }

    private Budget budget() {
        Budget budget =
                new Budget(all.settings().maxStoreBytes(), all.settings().maxBytes());
        budget.limitToDisk(all.diskBytes());
        budget.alsoCount(usedBytes(), all.usedBytes());
        return budget;
    }

    private long bytesElsewhere() {
        return all.usedBytes() - runner.store().usedBytes();
    }

    void writeTo(StateWriter out) {
        runner.store().writeTo(out.text(name));
        presence.writeOutage(out);
        out.number(lastConnection)
                .number(stallAfterMillis)
                .number(idleSinceMillis)
                .number(lastAgent);
        out.flag(hasHeardAnAgent).flag(hasToldOfFailure).each(links.values(), link -> link.writeTo(out));
        presence.writeDropped(out);
    }

    JobState(StateReader in, Context all) {
        this(in.text(), all);
        runner.replace(all.settings().readStore(in));
        presence.readOutage(in);
        lastConnection = in.number();
        stallAfterMillis = in.number();
        idleSinceMillis = in.number();
        lastAgent = in.integer();
        hasHeardAnAgent = in.flag();
        hasToldOfFailure = in.flag();
        for (LinkState link : in.list(() -> LinkState.read(in, this))) {
            links.put(link.agent().id(), link);
            for (LinkState.OpenStream stream : link.streams()) {
                streams.put(stream.connection, stream);
                pieceBytes += stream.pieceBytes();
            }
        }
        presence.readDropped(in, links.values(), runner.store()::runsOf);
    }

    /** Turns the store's effects into what agents are owed. */
    private final class Connections implements StoreRunner.Owner {
        @Override
        public void send(long connection, Reply reply) {
            LinkState.OpenStream stream = streams.get(connection);
            if (stream != null) {
                owe(stream.link, number -> new Output.Answer(number, stream.id, reply));
            }
        }

        @Override
        public void close(long connection) {
            JobState.this.close(streams.get(connection));
        }

        @Override
        public int connections() {
            return streams.size();
        }

        @Override
        public void closeAll() {
            links().forEach(link -> end(link, "the job's store met an internal error"));
        }

        @Override
        public StoreEvents events() {
            return all.observer().events();
        }

        @Override
        public void tell(int agent, Notice notice) {
            LinkState link = links.get(agent);
            if (link != null) {
                if (notice instanceof Notice.Refused refused) {
                    note(Refusal.valueOf(refused.reason()).because(refused.detail()), link.worker());
                }
                owe(link, number -> new Output.Message(number, new Frame.Tell(notice)));
            }
        }

        @Override
        public void recallCopies() {
            all.observer().recalled(name);
        }

        @Override
        public void ended(EndedRun run) {
            Archive archive = all.archive();
            if (archive != null) {
                archive.ended(run);
            }
        }
    }
}
