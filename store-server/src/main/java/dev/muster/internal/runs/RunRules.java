package dev.muster.internal.runs;

import static dev.muster.internal.runs.KeyShape.DEFAULT_SCOPE;

import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.runs.Ending.Reason;
import dev.muster.internal.runs.KeyShape.Kind;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides which run each connection is in: rules 1 to 5 of docs/runs.md. {@link Holds} keeps the waits that rules 4 and
 * 5 delay, {@link Snapshots} applies rule 6, and {@link Progress} rule 7.
 */
final class RunRules {
    private static final int MOST_DUPLICATES = 64;

    private final Runs runs;
    private final Holds holds;
    private final Job job;
    private final Timers timers;
    private final Backlog backlog;
    private final long rejoinGraceMillis;
    private long joins;

    RunRules(Parts parts, Runs runs, Holds holds, Job job) {
        this.runs = runs;
        this.holds = holds;
        this.job = job;
        this.timers = parts.timers();
        this.backlog = parts.backlog();
        this.rejoinGraceMillis = parts.settings().rejoinGraceMillis();
    }

    /** How many connections have ever joined a run. */
    long joins() {
        return joins;
    }

    /** Rule 1, for a connection that adds itself to {@code init/}. */
    void counted(Session session) {
        if (session.seat(DEFAULT_SCOPE) == null && !session.isLauncher()) {
            joins++;
            seat(runs.openOrCreate(DEFAULT_SCOPE), session);
        }
    }

    /** Launchers and RPC count themselves as a rank does, but are no members. */
    void stepAside(Session session) {
        Member member = session.seat(DEFAULT_SCOPE);
        if (member != null && !member.acted && member.sessions.size() == 1) {
            session.setSeat(DEFAULT_SCOPE, null);
            runs.vacate(member);
            runs.dropIfSpent(member.run);
        }
    }

    /** Returns the run whose keys this use of a group key must see, after any move that the use calls for. */
    Run place(Session session, String key, KeyShape shape, Access access) {
        Member member = session.seat(shape.scope());
        if (member == null) {
            member = join(session, shape.scope());
        }
        if (shape.kind() == Kind.DUMP_SIGNAL && access != Access.SET) {
            return member.run;
        }
        if (shape.isFormation()) {
            member = settle(member, new Step(session, key, shape, access));
            if (session.closed || (access == Access.WAIT && holds.holdAsReinit(member, session, key, shape))) {
                return member.run;
            }
            usesFormationKey(member, session, shape, access);
        } else if (shape.kind() == Kind.DUMP_SIGNAL) {
            // Whoever finds the signal aborts, so no newcomer may join this run.
            runs.close(member.run, Reason.DUMP_SIGNAL, session.worker(member));
        }
        if (!member.acted) {
            acts(member, session);
        }
        if (access == Access.WAIT && shape.isWorld()) {
            holds.holdUntilGathered(member, session);
        }
        return member.run;
    }

    /** Before 2.1 nothing marks an init barrier as passed, but a member that goes on to other keys has passed it. */
    void wentOn(Session session, KeyShape shape) {
        boolean aside = shape.kind() == Kind.DUMP_SIGNAL || (shape.isBarrier() && shape.isWorld());
        Member member = session.seat(shape.kind().lifetime == KeyShape.Lifetime.RUN ? shape.scope() : DEFAULT_SCOPE);
        if (member != null && member.atWorldBarrier == session && !aside) {
            member.run.barrierPassed = true;
        }
    }

    /** Call when a formation key that is present has been waited for or fetched. */
    void read(Session session, String key, KeyShape shape, Access access) {
        Member reader = session.seat(shape.scope());
        if (reader == null || !shape.isPublished()) {
            return;
        }
        Run run = reader.run;
        Member writer = run.publications.writerOf(key);
        if (writer != reader) {
            reader.markExchanged();
            if (writer != null) {
                writer.markExchanged();
            }
            met(run);
        }
        if (access == Access.FETCH && shape.isNcclId() && shape.isWorld()) {
            run.publications.idRead(key, session);
        }
    }

    /** Call when a formation key is written, before its waiters wake. */
    void wrote(Session session, String key, KeyShape shape) {
        Member member = session.seat(shape.scope());
        if (member == null) {
            return;
        }
        Run run = member.run;
        run.progressAtMillis = timers.nowMillis();
        run.barrierPassed |= shape.kind() == Kind.BARRIER_PASSED && shape.isWorld();
        member.setGlooHost |= shape.kind() == Kind.GLOO_HOST;
        if (shape.isPublished() && (shape.isWorld() || !member.exchanged)) {
            run.publications.written(key, member);
        }
        if (shape.isWorld() && member.rank == null && (shape.isGloo() || shape.kind() == Kind.NCCL_ID)) {
            claimsRank(member, session, key, shape);
        }
    }

    /** Call after an arrival at an init barrier. */
    void arrived(Session session, KeyShape shape) {
        Member member = session.seat(shape.scope());
        if (member != null) {
            member.markExchanged();
            member.run.progressAtMillis = timers.nowMillis();
            if (shape.isWorld()) {
                member.atWorldBarrier = session;
                if (++member.run.barrierArrivals > 1) {
                    met(member.run);
                }
            }
        }
    }

    /** Rule 2. */
    void leave(Session session) {
        for (Member member : session.seats()) {
            Run run = member.run;
            Worker worker = session.worker(member);
            member.sessions.remove(session);
            session.setSeat(run.lineage.scope, null);
            if (member.exchanged && (session == member.founder || !member.isPresent())) {
                runs.close(run, Reason.MEMBER_LEFT, worker);
            }
            if (!member.isPresent()) {
                runs.vacate(member);
                if (!member.exchanged) {
                    withdraw(member, worker);
                }
                run.lastMemberMovedOn = false;
                runs.dropIfSpent(run);
            }
        }
    }

    private record Step(Session session, String key, KeyShape shape, Access access) {}

    /** Rule 1, for a connection whose first group key comes without an {@code init/} ADD. */
    private Member join(Session session, String scope) {
        joins++;
        // A seat that has used only application keys belongs to a second store, which no group clones.
        Member leader = session.counted && scope.isEmpty()
                ? null
                : runs.processes.newestSeat(
                        session.process,
                        seat -> seat.run.lineage.scope.equals(scope)
                                && (seat.acted || !seat.founder.usedApplicationKeys));
        if (leader == null) {
            return seat(runs.openOrCreate(scope), session);
        }
        runs.attach(leader, session);
        return leader;
    }

    private Member seat(Run run, Session session) {
        Member member = runs.seat(run, session);
        holds.releaseIfGathered(run);
        return member;
    }

    /** Moves the member on until the step is a first in its run. */
    private Member settle(Member start, Step step) {
        Member member = start;
        if (isAnotherRank(member, step)) {
            member.sessions.remove(step.session());
            member = seat(member.run, step.session());
        }
        boolean reinitialising = member.acted && member.firstToUseWorldKey != null;
        for (Reason why = reasonToMove(member, step); why != null; why = reasonToMove(member, step)) {
            if (reinitialising && wouldIntrude(member.run, step)) {
                runs.progress.fence(member.run, List.of(member), "a stale worker tried to form the group again");
                break;
            }
            member = move(member, step, why, reinitialising);
        }
        return member;
    }

    /** A connection that passed for a clone, but takes a step that its leader took as a different rank. */
    private static boolean isAnotherRank(Member member, Step step) {
        if (member.sessions.size() == 1 || !step.shape().isWorld() || member.firstToUseWorldKey == step.session()) {
            return false;
        } else if (step.access() == Access.SET && step.shape().isGloo()) {
            return member.rank != null && member.rank != step.shape().index();
        } else if (step.access() == Access.COUNT && step.shape().kind() == Kind.BARRIER) {
            return member.atWorldBarrier != null
                    && member.atWorldBarrier != step.session()
                    && !member.run.barrierPassed;
        }
        return step.session().sharesItsPid && member.firstToUseWorldKey != null;
    }

    /** Rules 3 to 5. */
    private @Nullable Reason reasonToMove(Member member, Step step) {
        Run run = member.run;
        KeyShape shape = step.shape();
        if (member.acted && !shape.isWorld()) {
            return null;
        }
        if (step.access() == Access.SET && shape.isPublished() && run.keys.isPresent(step.key())) {
            return run.publications.writerOf(step.key()) == member ? Reason.REINITIALISED : Reason.SUPERSEDED;
        }
        if (step.access() == Access.COUNT && shape.kind() == Kind.BARRIER && shape.isWorld()) {
            if (member.atWorldBarrier != null) {
                return Reason.REINITIALISED;
            } else if (run.barrierPassed) {
                return Reason.SUPERSEDED;
            }
        }
        if (step.access() == Access.WAIT && shape.isNcclId() && shape.isWorld()) {
            if (run.publications.wasReadBy(step.key(), step.session())
                    || (!run.isOpen() && Holds.looksLikeReinit(member, step.session(), step.key()))) {
                return Reason.REINITIALISED;
            }
        }
        if (!member.usedFormationKey && shape.attempt() >= 0 && run.attempt >= 0 && shape.attempt() != run.attempt) {
            return Reason.SUPERSEDED;
        }
        if (shape.isWorld() && member.firstToUseWorldKey == null) {
            Integer size = runs.progress.worldSize(run);
            return size != null && run.worldKeyUsers >= size ? Reason.WORLD_FULL : null;
        }
        return null;
    }

    /** Rule 6: a stale worker may take a gloo seat that a newer job still lacks, and nothing else. */
    private static boolean wouldIntrude(Run run, Step step) {
        Run replacement = run.lineage.replacementOf(run);
        return replacement != null
                && !(replacement == run.next
                        && replacement.isOpen()
                        && step.shape().isGloo()
                        && !replacement.keys.isPresent(step.key()));
    }

    private Member move(Member member, Step step, Reason why, boolean reinitialising) {
        Run from = member.run;
        String scope = from.lineage.scope;
        // A rank that re-initialises takes each run in turn, as its peers do. A newcomer wants the newest.
        Run to = from.next == null ? runs.create(scope) : reinitialising ? from.next : runs.openOrCreate(scope);
        if (why == Reason.SUPERSEDED
                && from.isOpen()
                && step.shape().isGloo()
                && step.shape().isWorld()) {
            noteDuplicate(from, to, step);
        }
        runs.close(from, why, causeOf(member, step));
        if (reinitialising) {
            to.job = from.job;
            to.fedByPrevious = true;
        }
        Member moved = reseat(member, step.session(), to);
        if (why != Reason.REINITIALISED && to.isOpen()) {
            for (Member newcomer : List.copyOf(from.notActed)) {
                reseat(
                        newcomer,
                        newcomer.founder.closed ? newcomer.sessions.iterator().next() : newcomer.founder,
                        to);
            }
        }
        from.lastMemberMovedOn = true;
        runs.dropIfSpent(from);
        return moved;
    }

    private Member reseat(Member member, Session founder, Run to) {
        List<Session> family = List.copyOf(member.sessions);
        runs.vacate(member);
        Member moved = runs.seat(to, founder);
        moved.setGlooHost = member.setGlooHost;
        for (Session session : family) {
            runs.attach(moved, session);
            backlog.rewait(session);
        }
        holds.releaseIfGathered(to);
        return moved;
    }

    private static Worker causeOf(Member member, Step step) {
        Worker worker = step.session().worker(member);
        boolean claimsRank = step.access() == Access.SET
                && step.shape().isGloo()
                && step.shape().isWorld();
        return claimsRank
                ? new Worker(
                        worker.address(),
                        worker.port(),
                        worker.pid(),
                        step.shape().index())
                : worker;
    }

    private void noteDuplicate(Run from, Run to, Step step) {
        boolean unformed = from.metAtMillis == null
                || from.members.stream()
                        .flatMap(member -> member.sessions.stream())
                        .anyMatch(session -> session.blockage.isParked()
                                && session.blockage.shape().isGloo()
                                && session.blockage.shape().isWorld());
        if (unformed && from.formedAtMillis == null) {
            addDuplicate(from, to, step.session(), step.key(), step.shape().index());
        }
    }

    private void addDuplicate(Run from, Run to, Session second, String key, int rank) {
        Member first = from.publications.writerOf(key);
        boolean sameProcess = first != null && first.process.isKnown() && first.process.equals(second.process);
        if (first != null
                && first.isPresent()
                && !sameProcess
                && to.duplicates.size() < MOST_DUPLICATES
                && to.duplicates.stream().noneMatch(known -> known.rank() == rank)) {
            Worker claimant = new Worker(second.process.address(), second.port, second.process.pid(), rank);
            to.duplicates.add(new Snapshot.Duplicate(rank, first.worker(), claimant, timers.nowMillis()));
        }
    }

    private void usesFormationKey(Member member, Session session, KeyShape shape, Access access) {
        Run run = member.run;
        if (!member.usedFormationKey) {
            member.usedFormationKey = true;
            run.attempt = Math.max(run.attempt, shape.attempt());
            job.forms(member);
        }
        if (shape.isWorld()) {
            run.worldKeyUsedAtMillis = timers.nowMillis();
            if (member.firstToUseWorldKey == null) {
                member.firstToUseWorldKey = session;
                run.worldKeyUsers++;
            }
        }
        if (!run.isNumbered()) {
            runs.number(run, causeOf(member, new Step(session, "", shape, access)));
        }
    }

    private void acts(Member member, Session session) {
        member.acted = true;
        member.run.notActed.remove(member);
        if (member.process.isKnown()) {
            member.run.actedProcesses.add(member.process);
        }
        if (session.counted) {
            job.used(session);
        }
    }

    private void claimsRank(Member member, Session session, String key, KeyShape shape) {
        Run run = member.run;
        int rank = shape.isGloo() ? shape.index() : 0;
        member.rank = rank;
        run.usesGloo |= shape.isGloo();
        run.emptySeats.rankClaimed(rank);
        if (rank == 0) {
            run.rankZero = session;
            job.ledBy(run);
        }
        if (!run.duplicates.isEmpty() && run.previous != null && shape.isGloo()) {
            addDuplicate(run.previous, run, session, key, rank);
        }
    }

    private void met(Run run) {
        if (run.metAtMillis == null) {
            run.metAtMillis = timers.nowMillis();
            if (run.lineage.newestMet == null || run.lineage.newestMet.serial < run.serial) {
                run.lineage.newestMet = run;
            }
        }
    }

    private void withdraw(Member member, Worker worker) {
        Run run = member.run;
        for (String key : member.unreadKeys()) {
            run.publications.withdrawn(key);
            run.keys.delete(key);
        }
        run.actedProcesses.remove(member.process);
        if (member.firstToUseWorldKey != null) {
            run.worldKeyUsers--;
        }
        if (run.isOpen() && Integer.valueOf(0).equals(member.rank)) {
            run.rankZero = null;
        }
        if (run.isOpen() && leavesASeat(member)) {
            run.emptySeats.add(new Snapshot.Departure(worker, timers.nowMillis()));
            if (run.graceTimer == null && rejoinGraceMillis > 0) {
                run.graceTimer = timers.after(rejoinGraceMillis, () -> closeIfSeatStayedEmpty(run));
            }
        }
    }

    /** Second stores, monitors and other visitors come and go without being missed. */
    private boolean leavesASeat(Member member) {
        Run run = member.run;
        if (member.usedFormationKey) {
            return true;
        }
        boolean processRemains = runs.processes.sessionsOf(member.process).stream()
                .anyMatch(other -> other.seat(run.lineage.scope) != null);
        return run.isNumbered()
                && member.founder.counted
                && !member.founder.usedApplicationKeys
                && !processRemains
                && !(run.usesGloo && run.formedAtMillis != null);
    }

    private void closeIfSeatStayedEmpty(Run run) {
        run.graceTimer = null;
        List<Snapshot.Departure> empty = run.emptySeats.oldestFirst();
        if (empty.isEmpty()) {
            return;
        }
        long remaining = empty.get(0).atMillis() + rejoinGraceMillis - timers.nowMillis();
        if (remaining > 0) {
            run.graceTimer = timers.after(remaining, () -> closeIfSeatStayedEmpty(run));
        } else {
            runs.close(run, Reason.SEAT_EMPTY, empty.get(0).worker());
        }
    }
}
