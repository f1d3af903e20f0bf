package dev.muster.internal.runs;

import static dev.muster.internal.runs.KeyShape.DEFAULT_SCOPE;

import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.runs.Ending.Reason;
import dev.muster.internal.runs.KeyShape.Kind;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides which run each connection is in: rules 1, 3, 4 and 5 of docs/runs.md. {@link Holds} keeps the waits that rules
 * 4 and 5 delay. {@link Departures} applies rule 2, {@link Snapshots} rule 6, and {@link Progress} rule 7.
 */
final class RunRules {
    private final Runs runs;
    private final Holds holds;
    private final Job job;
    private final Timers timers;
    private final Backlog backlog;
    private long joins;

    RunRules(Parts parts, Runs runs, Holds holds, Job job) {
        this.runs = runs;
        this.holds = holds;
        this.job = job;
        this.timers = parts.timers();
        this.backlog = parts.backlog();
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
        session.usedGroupKeys = true;
        if (!member.acted) {
            acts(member, session);
        }
        if (access == Access.WAIT && shape.isWorld()) {
            holds.holdUntilGathered(member, session);
        }
        return member.run;
    }

    private record Step(Session session, String key, KeyShape shape, Access access) {}

    /** Rule 1, for a connection whose first group key comes without an {@code init/} ADD. */
    private Member join(Session session, String scope) {
        joins++;
        // A seat that has used only application keys belongs to a second store, which no group clones.
        Member leader = session.counted && scope.isEmpty()
                ? null
                : runs.processes.newestSeat(
                        session.process, scope, seat -> seat.acted || !seat.founder.usedApplicationKeys);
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
        if (member.firstToUseWorldKey == step.session()
                || member.sessions.size() == 1
                || !step.shape().isWorld()) {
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
            Duplicates.addIfUnformed(
                    from, to, step.session(), step.key(), step.shape().index(), timers.nowMillis());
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
        Run run = member.run;
        run.notActed.remove(member);
        // A member that has not acted may only be passing through, on its way to the next run.
        run.peakMembers = Math.max(run.peakMembers, run.members.size() - run.notActed.size());
        if (member.process.isKnown()) {
            run.actedProcesses.add(member.process);
        }
        if (session.counted) {
            job.used(session);
        }
    }
}
