package dev.muster.internal.host.replica;

import dev.muster.internal.core.declared.FirstRules;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.net.link.Borrowers;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.link.Survival;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One term of leading. It takes all agents' frames in rounds: what may change the state goes into one entry, and once
 * that is applied, the round's reads are answered from the state. A read that would change something goes into the next
 * round's entry. So a read sees every write that came before it, and polling costs the log nothing.
 */
public final class Sequencer {
    /** A larger entry keeps heartbeats waiting, and can cost a leader its place. */
    private static final int MOST_ENTRY_BYTES = 768 * 1024;

    /** The most bytes that a step's numbers take in an entry. The next is the same for its texts. */
    private static final int STEP_BYTES = 64;

    private static final int TEXT_BYTES = 4096;
    private static final int MOST_BYTES_PER_CHAR = 3;

    /** The longest that an agent may ask to be waited for. */
    private static final long MOST_PATIENCE_MILLIS = 14 * 24 * 3_600_000L;

    private static final long DELIVERIES_WAIT_MILLIS = 1000;

    /** Beyond this, links are not read until their frames have had their turn. */
    private static final long MOST_WAITING_BYTES = 16 << 20;

    /** How often {@link #tick} should be called. */
    public static final long TICK_MILLIS = 50;

    /**
     * What this leader brings.
     *
     * @param deadAfterMillis how long it waits for an agent that has not said how long it waits itself
     * @param isFollowOn its opinion of an error: whether that comes from the loss of a peer. Only the verdict is logged.
     */
    public record Terms(Step.Lead lead, long stallAfterMillis, long deadAfterMillis, Predicate<String> isFollowOn) {}

    /** What waits for a round: a step for the log, or a read that may be answered without one. */
    private record Input(
            @Nullable LinkSession from,
            long number,
            @Nullable Step step,
            @Nullable Frame read,
            int bytes) {}

    private final Replica replica;
    private final Log log;
    private final JobEvents events;
    private final Terms terms;
    private final ArrayDeque<Input> inputs = new ArrayDeque<>();
    private final Map<Long, LinkSession> sessions = new LinkedHashMap<>();
    private final ArrayDeque<LinkSession> toFlush = new ArrayDeque<>();
    private final Set<LinkSession> withDeliveries = new LinkedHashSet<>();
    private final Set<LinkSession> unread = new LinkedHashSet<>();
    private final AwaitedLinks awaited = new AwaitedLinks();
    private final Map<String, Borrowers> borrowers = new HashMap<>();
    private final Set<String> ticking = new HashSet<>();
    private long waitingBytes;
    private long deliveriesAtMillis;
    private long heartbeatsAtMillis;
    private boolean hasBegun;
    private boolean isScheduled;
    private boolean isInRound;
    private boolean isStopped;

    public Sequencer(Replica replica, Log log, JobEvents events, Terms terms) {
        this.replica = replica;
        this.log = log;
        this.events = events;
        this.terms = terms;
        add(terms.lead);
    }

    /** Takes a new connection of a link. */
    public LinkSession attach(
            String job, String address, Frame.Resume resume, Survival survival, LinkSession.Wire wire) {
        LinkSession session = new LinkSession(job, resume, survival, wire);
        LinkSession old = sessions.put(resume.link(), session);
        if (old != null) {
            old.close();
        }
        awaited.forget(resume.link());
        withDeliveries.add(session);
        add(new Step.Join(resume.link(), job, address, resume.returning(), resume.hello()));
        return session;
    }

    /** Returns false if it is not a frame for the sequencer. */
    public boolean hear(LinkSession from, Frame frame) {
        if (from.isClosed() || !from.isJoined()) {
            return from.isClosed();
        } else if (frame instanceof Frame.Ack ack) {
            from.noteDelivered(ack.number());
            withDeliveries.add(from);
        } else if (!(frame instanceof Frame.Numbered numbered) || !mayBeLogged(numbered.frame())) {
            return false;
        } else if (from.take(numbered.number())) {
            Frame inner = numbered.frame();
            boolean mayBeQuiet = inner instanceof Frame.Explain
                    || (inner instanceof Frame.RequestPart part && part.part() == Frame.Part.READ);
            add(
                    mayBeQuiet
                            ? new Input(from, numbered.number(), null, inner, bytesOf(inner))
                            : toLog(from, numbered.number(), inner));
            if (waitingBytes > MOST_WAITING_BYTES && unread.add(from)) {
                from.wire().setReading(false);
            }
        }
        return true;
    }

    /** For a frame that no later leader need send. */
    public void post(LinkSession to, Frame frame) {
        to.send(frame);
        flush(to);
    }

    /** Call it when the wire has room again. */
    public void flush(LinkSession session) {
        if (session.awaitFlush()) {
            toFlush.add(session);
        }
        schedule();
    }

    /** Its connection has ended. It was broken if that came by a reset or a timeout. */
    public void detach(LinkSession session, boolean wasBroken) {
        session.close();
        borrowers.computeIfPresent(session.job(), (job, its) -> {
            its.forget(session);
            return its.isEmpty() ? null : its;
        });
        if (!sessions.remove(session.link(), session)) {
            return;
        } else if (session.survival() == Survival.OUTAGES || (session.survival() == Survival.RESETS && wasBroken)) {
            await(session.link(), session.giveUpAfterMillis());
            add(new Step.Absent(session.link()));
        } else {
            add(new Step.Lose(session.link()));
        }
    }

    public void lifelineOpened(long link) {
        awaited.lifelineOpened(link);
    }

    /** The process has ended if the lifeline closed as nothing else would have closed it. */
    public void lifelineClosed(long link, boolean hasProcessEnded) {
        awaited.lifelineClosed(link);
        if (hasProcessEnded && replica.link(link) != null) {
            awaited.processEnded(link, log.nowMillis());
        }
    }

    /** For a log that applies entries at once: serves all that waits now, and not when {@link Log#soon} comes. */
    public void drain() {
        while (!isStopped && !isInRound && !inputs.isEmpty()) {
            beginRound();
        }
        flushAll();
    }

    /** Whether {@link #tick} has anything to wait for. Only an entry can make this true. */
    public boolean needsTicks() {
        return !awaited.isEmpty()
                || !withDeliveries.isEmpty()
                || replica.jobs().stream().anyMatch(job -> job.nextDeadlineMillis() != Timers.NEVER)
                || sessions.values().stream().anyMatch(LinkSession::hasHeartbeat);
    }

    public void tick() {
        long now = log.nowMillis();
        if (!hasBegun) {
            return;
        }
        for (JobState job : replica.jobs()) {
            if (job.nextDeadlineMillis() <= now && ticking.add(job.name())) {
                add(new Step.Tick(job.name()));
            }
        }
        awaited.takeOverdue(now).forEach(link -> add(new Step.Lose(link)));
        if (!isInRound && now - deliveriesAtMillis >= DELIVERIES_WAIT_MILLIS) {
            takeDeliveries(this::add);
        }
        if (now - heartbeatsAtMillis >= Link.HEARTBEAT_MILLIS / 4) {
            heartbeatsAtMillis = now;
            sessions.values().stream().filter(LinkSession::hasHeartbeat).forEach(this::flush);
        }
    }

    /** Closes every connection. The agents will find the next leader by themselves. */
    public void stop() {
        isStopped = true;
        replica.observe(Observer.NONE);
        List.copyOf(sessions.values()).forEach(LinkSession::close);
    }

    /** For a log that ends here. Its agents are told why, and its open runs go into the history. */
    public void abandon(String reason) {
        replica.jobs().forEach(job -> job.abandon(log.nowMillis()));
        dismissAll(reason);
    }

    /** Stops, and tells the agents not to come back. */
    public void dismissAll(String reason) {
        List.copyOf(sessions.values()).forEach(session -> session.dismiss(reason, log.nowMillis()));
        stop();
    }

    private void await(long link, long giveUpAfterMillis) {
        long asked = giveUpAfterMillis < 0 ? terms.deadAfterMillis : Math.min(giveUpAfterMillis, MOST_PATIENCE_MILLIS);
        awaited.await(link, asked, log.nowMillis());
    }

    private boolean mayBeLogged(Frame frame) {
        if (frame instanceof Frame.Say say) {
            return replica.rules() > Rules.FIRST || FirstRules.know(say.statement());
        }
        return frame instanceof Frame.RequestPart
                || frame instanceof Frame.Open
                || frame instanceof Frame.Close
                || frame instanceof Frame.Reject
                || frame instanceof Frame.Explain
                || frame instanceof Frame.CommandFailed
                || frame instanceof Frame.Goodbye;
    }

    private Input toLog(LinkSession from, long number, Frame frame) {
        return new Input(
                from, number, Step.Hear.judged(from.link(), number, frame, terms.isFollowOn), null, bytesOf(frame));
    }

    /** The most that the frame's step can take in an entry. */
    private static int bytesOf(Frame frame) {
        if (frame instanceof Frame.RequestPart part) {
            return STEP_BYTES + part.bytes().length();
        } else if (frame instanceof Frame.Say say) {
            return 3 * STEP_BYTES + MOST_BYTES_PER_CHAR * say.statement().chars();
        }
        return STEP_BYTES + (frame instanceof Frame.Reject || frame instanceof Frame.CommandFailed ? TEXT_BYTES : 0);
    }

    private void add(Step step) {
        add(new Input(
                null, 0, step, null, STEP_BYTES + (step instanceof Step.Join ? TEXT_BYTES : Link.MOST_NAME_CHARS)));
    }

    private void add(Input input) {
        inputs.add(input);
        waitingBytes += input.bytes;
        schedule();
    }

    private void schedule() {
        if (!isScheduled) {
            isScheduled = true;
            log.soon(() -> {
                if (!isStopped) {
                    proceed();
                }
            });
        }
    }

    private void proceed() {
        if (!isInRound && !inputs.isEmpty()) {
            beginRound();
        }
        isScheduled = false;
        flushAll();
        if (!isInRound && !inputs.isEmpty()) {
            schedule();
        }
    }

    private void flushAll() {
        long now = log.nowMillis();
        for (int due = toFlush.size(); due > 0; due--) {
            toFlush.remove().flush(now);
        }
    }

    private void beginRound() {
        List<Input> round = new ArrayList<>();
        List<Step> steps = new ArrayList<>();
        // The first round is the lead alone, so that nothing of an earlier leader's is taken for an answer to this one.
        for (int bytes = 0; !inputs.isEmpty() && bytes < MOST_ENTRY_BYTES && (hasBegun || round.isEmpty()); ) {
            Input input = inputs.remove();
            round.add(input);
            bytes += input.bytes;
            waitingBytes -= input.bytes;
            if (input.step != null) {
                steps.add(input.step);
            }
        }
        if (waitingBytes <= MOST_WAITING_BYTES / 2) {
            unread.forEach(session -> session.wire().setReading(true));
            unread.clear();
        }
        if (steps.isEmpty() && log.holdsLease()) {
            endRound(round);
            return;
        }
        // With no lease, even an empty entry shows that this member still led after the reads had come.
        isInRound = true;
        takeDeliveries(steps::add);
        log.append(replica.entryOf(log.nowMillis(), steps), () -> {
            if (!isStopped) {
                isInRound = false;
                endRound(round);
                schedule();
            }
        });
    }

    private void takeDeliveries(Consumer<Step> into) {
        deliveriesAtMillis = log.nowMillis();
        Iterator<LinkSession> waiting = withDeliveries.iterator();
        for (int room = MOST_ENTRY_BYTES / 4 / STEP_BYTES; room > 0 && waiting.hasNext(); room--) {
            LinkSession session = waiting.next();
            waiting.remove();
            into.accept(new Step.Delivered(session.link(), session.delivered()));
        }
    }

    private void endRound(List<Input> round) {
        for (Input input : round) {
            LinkSession from = input.from;
            if (input.step instanceof Step.Lead) {
                begin();
            } else if (input.step instanceof Step.Tick tick) {
                ticking.remove(tick.job());
            } else if (from != null && !from.isClosed()) {
                if (input.read == null || answerQuietly(from, input.number, input.read)) {
                    from.settled(input.number);
                    flush(from);
                } else {
                    add(toLog(from, input.number, input.read));
                }
            }
        }
    }

    private void begin() {
        hasBegun = true;
        replica.observe(new Dispatch());
        if (replica.isDurable()) {
            replica.archive().handUnfiledTo(events);
        }
        // A log in memory gets a new sequencer only once the last has told its agents not to come back.
        replica.jobs().stream()
                .flatMap(job -> job.links().stream())
                .filter(link -> !sessions.containsKey(link.id()))
                .forEach(link -> await(link.id(), replica.isDurable() ? link.giveUpAfterMillis() : 0));
    }

    /** Returns false if the frame must go through the log after all. */
    private boolean answerQuietly(LinkSession from, long number, Frame frame) {
        if (!(frame instanceof Frame.RequestPart part)) {
            from.wire().asked((Frame.Explain) frame);
            return true;
        }
        LinkState link = replica.link(from.link());
        LinkState.OpenStream stream = link == null ? null : link.stream(part.stream());
        if (stream == null || stream.hasApplied(number)) {
            return true;
        }
        try {
            Request request = replica.join(List.of(part.bytes()));
            JobState job = stream.link.job();
            Reply reply = job.peek(stream, request, log.nowMillis());
            if (reply != null) {
                events.requested(request.operation(), false);
                from.answerQuietly(number, stream.id, reply);
                if (from.takesALoan()) {
                    borrowers
                            .computeIfAbsent(job.name(), none -> new Borrowers())
                            .offer(from, stream.id, number, held -> job.lend(stream, request, held));
                }
            }
            return reply != null;
        } catch (RuntimeException refusedOrFailed) {
            // It goes through the log, where every member meets the same refusal or fault.
            return false;
        }
    }

    private final class Dispatch implements Observer {
        @Override
        public void joined(LinkState link) {
            LinkSession session = sessions.get(link.id());
            if (session != null && !session.isJoined()) {
                long own = link.job().stallAfterMillis();
                long stallAfterMillis = own < 0 ? terms.stallAfterMillis : own;
                session.begin(
                        new Frame.Resumed(stallAfterMillis, replica.settings().requests(), log.members()), link.owed());
                session.wire().joined(link.openedAtMillis());
                flush(session);
            }
        }

        @Override
        public void owes(LinkState link, Output output) {
            LinkSession session = sessions.get(link.id());
            if (session != null && session.isJoined()) {
                session.owe(output);
                if (session.survival() == Survival.NOTHING) {
                    // Nobody will ask for it again, so the agent need not acknowledge it.
                    session.noteDelivered(output.number());
                    withDeliveries.add(session);
                }
                flush(session);
            }
        }

        @Override
        public void recalled(String job) {
            Borrowers its = borrowers.remove(job);
            if (its != null) {
                its.recall();
                sessions.values().stream().filter(one -> one.job().equals(job)).forEach(Sequencer.this::flush);
            }
        }

        @Override
        public void dismissed(long link, String reason) {
            awaited.forget(link);
            LinkSession session = sessions.remove(link);
            if (session != null) {
                session.dismiss(reason, log.nowMillis());
            }
        }

        @Override
        public JobEvents events() {
            return events;
        }
    }
}
