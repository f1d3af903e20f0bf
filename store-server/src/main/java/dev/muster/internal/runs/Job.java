package dev.muster.internal.runs;

import static dev.muster.internal.runs.KeyShape.DEFAULT_SCOPE;

import dev.muster.internal.keyspace.Keyspace;
import dev.muster.protocol.Blob;
import java.util.Collection;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/** The keys that live until a job ends, and the judgement of when it has. */
final class Job {
    /** {@code init/} and the keys under a kept prefix. */
    final Keyspace lasting;

    private final Parts parts;
    private final Collection<Session> sessions;
    private Keys current;
    private @Nullable Run newestLed;
    private @Nullable Keys survivors;
    private long survivorsUntilMillis;
    private long endedThroughSerial;
    private boolean countedAJob;

    /** One job's application keys. Those who outlive the job keep them. */
    static final class Keys {
        final Keyspace space;
        private int holders;
        /** Keys that only plain clients have used stay when those clients go. */
        private boolean usedByAJob;

        private Keys(Keyspace space) {
            this.space = space;
        }
    }

    Job(Parts parts, Collection<Session> sessions) {
        this.parts = parts;
        this.sessions = sessions;
        this.lasting = parts.keyspaces().create();
        this.current = new Keys(parts.keyspaces().create());
    }

    /** A connection may first speak after the end of the job during which it was made. */
    Keys keysFor(long connectedAtMillis) {
        Keys keys = survivors != null && survivors.holders > 0 && connectedAtMillis < survivorsUntilMillis
                ? survivors
                : current;
        keys.holders++;
        return keys;
    }

    /** A survivor's further connections see what it sees. Call before the connection is indexed under its pid. */
    void identified(Session session) {
        Iterator<Session> siblings =
                parts.processes().sessionsOf(session.process).iterator();
        if (siblings.hasNext()) {
            Member seat = newestSeatOf(session);
            give(session, (seat != null ? seat.sessions.iterator().next() : siblings.next()).applicationKeys);
        }
    }

    void used(Session session) {
        session.applicationKeys.usedByAJob = true;
        countedAJob = true;
    }

    /** A survivor that helps to form a newer run belongs to the job of that run. */
    void forms(Member member) {
        for (Session session : member.sessions) {
            if (member.run.serial > endedThroughSerial && member.run.lineage.scope.isEmpty()) {
                give(session, current);
            }
            used(session);
        }
    }

    void ledBy(Run run) {
        if (run.lineage.scope.isEmpty() && (newestLed == null || newestLed.serial < run.serial)) {
            newestLed = run;
        }
    }

    void left(Session session) {
        drop(session.applicationKeys);
        if (sessions.isEmpty()) {
            newestLed = null;
            if (current.usedByAJob) {
                startAfresh();
            }
            if (countedAJob) {
                countedAJob = false;
                recount();
            }
        }
    }

    /** PyTorch's own store dies with rank 0, unless a launcher hosts it. Call while no launcher is connected. */
    void endIfRankZeroIsGone() {
        Run run = newestLed;
        if (run == null || run.ending == null || run.rankZero == null || !isGone(run.rankZero)) {
            return;
        }
        newestLed = null;
        Keys old = current;
        // Someone who came after the run already relies on these keys. Stale keys do less harm than lost ones.
        for (Session session : sessions) {
            if (session.applicationKeys == old && session.usedApplicationKeys && cameAfter(session, run)) {
                return;
            }
        }
        endedThroughSerial = run.serial;
        survivors = old;
        survivorsUntilMillis = run.ending.atMillis();
        startAfresh();
        for (Session session : sessions) {
            if (session.applicationKeys == old && cameAfter(session, run)) {
                give(session, current);
            }
        }
        recount();
    }

    void reset() {
        newestLed = null;
        startAfresh();
        sessions.forEach(session -> give(session, current));
        recount();
    }

    private boolean isGone(Session rankZero) {
        if (!rankZero.closed) {
            return false;
        }
        // Without pids, any connection from its address may be its own, except one that acts as another rank.
        for (Session other : parts.processes().sessionsOf(rankZero.process)) {
            if (rankZero.process.isKnown() || !other.hasActed()) {
                return false;
            }
        }
        return true;
    }

    private boolean cameAfter(Session session, Run run) {
        Member seat = session.seat(DEFAULT_SCOPE);
        if (seat != null && seat.acted) {
            return seat.run.serial > run.serial;
        }
        Member ofProcess = newestSeatOf(session);
        if (ofProcess != null && ofProcess.acted) {
            return ofProcess.run.serial > run.serial;
        }
        if (seat != null) {
            return seat.run.serial > run.serial;
        }
        return session.serial > run.closedAtSerial
                && run.ending != null
                && session.connectedAtMillis >= run.ending.atMillis();
    }

    private @Nullable Member newestSeatOf(Session session) {
        return parts.processes().newestSeat(session.process, DEFAULT_SCOPE, seat -> true);
    }

    private void startAfresh() {
        Keys old = current;
        current = new Keys(parts.keyspaces().create());
        if (old.holders == 0) {
            old.space.clear();
        }
    }

    /** Rank 0 waits for at least its world size, so the count must never fall below the connections still here. */
    private void recount() {
        long counted = sessions.stream().filter(session -> session.counted).count();
        if (counted == 0) {
            lasting.delete(KeyShapes.WORKER_COUNT_KEY);
        } else {
            lasting.setUnchecked(KeyShapes.WORKER_COUNT_KEY, Blob.of(Long.toString(counted)));
        }
    }

    private void give(Session session, Keys keys) {
        Keys old = session.applicationKeys;
        if (old != keys) {
            parts.backlog().rewait(session);
            keys.holders++;
            keys.usedByAJob |= session.hasActed();
            session.applicationKeys = keys;
            drop(old);
        }
    }

    private void drop(Keys keys) {
        if (--keys.holders == 0 && keys != current) {
            keys.space.clear();
        }
    }
}
