package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspaces;
import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.limits.Budget;
import dev.muster.internal.limits.RefusedException;
import dev.muster.protocol.Operation;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The keys and runs behind one port. Connections, requests and the time go in; replies and closes come out through each
 * connection's {@link Link}. One thread owns it, and calls {@link #advanceTo} before other events and at each deadline.
 */
public final class Store {
    private final Set<Session> sessions = new LinkedHashSet<>();
    private final Parts parts;
    private final Timers timers;
    private final Backlog backlog = new Backlog();
    private final Job job;
    private final Launchers launchers;
    private final Runs runs;
    private final RunRules rules;
    private final Departures departures;
    private final Waits waits;
    private final Requests requests;

    public Store(StoreSettings settings, Budget budget, long nowMillis, Consumer<RunEvent> events) {
        timers = new Timers(nowMillis);
        parts = new Parts(
                settings,
                budget,
                timers,
                new Keyspaces(budget, timers, settings.maxValueBytes(), settings.maxQueueLength()),
                new KeyShapes(settings.keepPrefixes()),
                new Processes(),
                new Serials(),
                backlog,
                events);
        job = new Job(parts, sessions);
        launchers = new Launchers(parts);
        runs = new Runs(parts);
        Holds holds = new Holds(parts, runs.progress);
        rules = new RunRules(parts, runs, holds, job);
        departures = new Departures(parts, runs);
        Exchanges exchanges = new Exchanges(parts, job);
        Router router = new Router(parts, job, launchers, runs, rules);
        waits = new Waits(parts, router, exchanges, holds, runs.progress);
        requests = new Requests(parts, router, exchanges, waits);
    }

    /** Call at a connection's first request: one that never speaks must leave no trace. */
    public Session connect(Link link, Session.Origin origin) {
        long connectedAtMillis = timers.nowMillis() - origin.silentMillis();
        Session session = new Session(
                link,
                origin,
                parts.serials().next(),
                connectedAtMillis,
                job.keysFor(connectedAtMillis),
                parts.keyspaces(),
                waits::answered);
        sessions.add(session);
        parts.processes().add(session);
        return session;
    }

    public void handle(Session session, Request request) {
        if (session.closed) {
            return;
        }
        if (request.operation() != Operation.QUEUE_POP) {
            session.waiter.releaseClaim();
        }
        if (request instanceof Request.Ping ping) {
            identify(session, ping.nonce());
        } else if (session.awaited != null) {
            // A client that times out says nothing up to 2.0, nor in 2.5 if the server's address has no name.
            // A late wake-up would shift all its later replies.
            waits.abandon(session);
        }
        try {
            Reply reply = requests.execute(session, request);
            if (reply != null) {
                session.send(reply);
            }
        } catch (RefusedException refused) {
            refuse(session, refused);
        }
        settle();
    }

    public void disconnect(Session session) {
        forget(session);
        settle();
    }

    /** {@link Timers#NEVER} if nothing is due. */
    public long nextDeadlineMillis() {
        return timers.nextDeadlineMillis();
    }

    public void advanceTo(long nowMillis) {
        while (timers.nextDeadlineMillis() <= nowMillis) {
            timers.advanceTo(timers.nextDeadlineMillis());
            settle();
        }
        timers.advanceTo(nowMillis);
    }

    /** Closes every run, and drops the launcher and application keys. Members keep their run's keys. */
    public void reset() {
        for (Run run : List.copyOf(runs.live())) {
            runs.close(run, Ending.Reason.RESET, null);
        }
        launchers.reset();
        job.reset();
        settle();
    }

    /** Forgets every connection and key, which hands the store's bytes back to the server's budget. */
    public void close() {
        List.copyOf(sessions).forEach(this::disconnect);
        job.reset();
        job.lasting.clear();
    }

    public StoreView snapshot() {
        return Objects.requireNonNull(census().advance(Integer.MAX_VALUE));
    }

    public Census census() {
        Snapshots snapshots = new Snapshots(parts, runs);
        return new Census(
                snapshots,
                sessions,
                (members, others) ->
                        snapshots.of(members, others, sessions.size(), launchers.current(), rules.joins()));
    }

    /** PyTorch's greeting carries its pid. Later pings, and any from a client that has begun work, say nothing new. */
    private void identify(Session session, int nonce) {
        if (nonce > 0
                && !session.process.isKnown()
                && !session.usedApplicationKeys
                && session.seats().isEmpty()) {
            parts.processes().remove(session);
            session.process = new ProcessId(session.process.address(), nonce);
            job.identified(session);
            parts.processes().add(session);
        }
    }

    private void refuse(Session session, RefusedException why) {
        session.link.refuse(why);
        forget(session);
    }

    private void forget(Session session) {
        if (!sessions.remove(session)) {
            return;
        }
        session.closed = true;
        waits.abandon(session);
        session.waiter.releaseClaim();
        parts.processes().remove(session);
        departures.leave(session);
        launchers.leave(session);
        job.left(session);
        if (!launchers.anyConnected()) {
            job.endIfRankZeroIsGone();
        }
    }

    private void settle() {
        while (!backlog.toFence.isEmpty() || !backlog.toRewait.isEmpty()) {
            Session fenced = backlog.toFence.poll();
            if (fenced != null) {
                fenced.link.fence();
                forget(fenced);
                continue;
            }
            Session waiting = backlog.toRewait.remove();
            try {
                waits.again(waiting);
            } catch (RefusedException refused) {
                refuse(waiting, refused);
            }
        }
    }
}
