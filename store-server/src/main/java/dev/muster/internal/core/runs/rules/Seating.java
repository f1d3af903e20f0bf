package dev.muster.internal.core.runs.rules;

import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Duplicate;
import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Lineage;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Recorder;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.time.Timers;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Carries out the rules' decisions on who sits where: joining, moving on and leaving. It has no state of its own. */
final class Seating {
    private final Runs runs;
    private final Sessions sessions;
    private final Recorder recorder;
    private final Timers timers;

    Seating(Runs runs, Sessions sessions, Recorder recorder, Timers timers) {
        this.runs = runs;
        this.sessions = sessions;
        this.recorder = recorder;
        this.timers = timers;
    }

    Member seat(Run run, Session session) {
        Member member = runs.seat(run, session);
        releaseIfGathered(run);
        return member;
    }

    void releaseIfGathered(Run run) {
        Integer size = runs.worldSize(run);
        if (size != null && !run.isGathered() && WorldSizeRule.allHaveCome(run, runs.arrivalsWithoutSeat(), size)) {
            runs.markGathered(run, size);
        }
    }

    /** Returns the member that it has become, or null if it was fenced. */
    @Nullable
    Member moveOn(Member member, KeyUse use, Reason why, boolean reinitialising) {
        Run from = runs.of(member);
        Lineage lineage = runs.lineage(from);
        NextRunRule.Decision next;
        if (reinitialising) {
            next = NextRunRule.forReinit(use, from, lineage, StaleRule.isStale(member, runs, sessions));
        } else {
            next = from.isOpen() && lineage.forgetReplaced(member.process())
                    ? new NextRunRule.Fence()
                    : NextRunRule.forNewcomer(from, lineage);
        }
        Worker cause = use.session().worker(member);
        if (next instanceof NextRunRule.Fence) {
            runs.fence(from, List.of(member), "a stale worker tried to form the group again");
            return null;
        }
        Run newest = Objects.requireNonNull(lineage.newest());
        Run to = next instanceof NextRunRule.Enter enter ? enter.run() : runs.create(from.prefix());
        if (why == Reason.SUPERSEDED && DuplicateRule.wasStillForming(use, from, runs)) {
            noteDuplicate(use, from, to);
        }
        runs.close(from, why, use.claimedRank() == null ? cause : cause.withRank(use.claimedRank()));
        if (to.id() > newest.id()) {
            runs.close(newest, Reason.SUPERSEDED, cause);
        }
        if (reinitialising) {
            runs.continues(to, from, true);
        }
        Member moved = reseat(member, use.session(), to, !reinitialising && LatecomerRule.isAhead(member, from));
        endIfEmpty(from, true);
        return moved;
    }

    /** Call it when a run gets its first formation key. */
    void bringLatecomers(Run to, int opening) {
        Run from = runs.lineage(to).before(to);
        if (from != null && to.isOpen()) {
            for (Member member : List.copyOf(from.members())) {
                if (LatecomerRule.goesAlong(member, from, opening)) {
                    reseat(member, runs.leaderOf(member), to, true);
                }
            }
            endIfEmpty(from, true);
        }
    }

    void noteDuplicate(KeyUse use, Run earlier, Run run) {
        Member first = DuplicateRule.firstClaimant(use, earlier);
        if (first != null) {
            int rank = use.shape().rank();
            run.addDuplicate(new Duplicate(
                    rank, runs.workerOf(first), use.session().worker().withRank(rank), timers.nowMillis()));
        }
    }

    /** Takes a connection out of its seat without a trace. */
    void stepOut(Member member, Session session) {
        runs.detach(member, session);
        if (!member.isPresent()) {
            runs.vacate(member);
            endIfEmpty(runs.of(member), false);
        }
    }

    void leave(Member member, Session session) {
        Run run = runs.of(member);
        Worker worker = session.worker(member);
        runs.detach(member, session);
        Session heir = LeaveRule.heirOf(member, run, sessions);
        if (heir != null) {
            runs.attach(member, heir);
        }
        LeaveRule.Decision decision = LeaveRule.decide(member, sessions);
        if (decision == LeaveRule.Decision.CLOSE_THE_RUN) {
            if (member.isLatecomer()) {
                run.settleLatecomers();
            }
            runs.close(run, Reason.MEMBER_LEFT, worker);
            // Once a newer run has met, a member that leaves may just be finishing normally, so the run is not broken.
            if (runs.lineage(run).successorOf(run) == null) {
                run.markBroken();
            }
        }
        if (!member.isPresent() && StaleRule.isStale(member, runs, sessions)) {
            runs.lineage(run).rememberReplaced(member.process());
        }

        if (decision == LeaveRule.Decision.FREE_ITS_PLACE) {
            recorder.withdraw(member, session);
        }
        if (!member.isPresent()) {
            if (!member.hasExchanged()) {
                leaveEarly(member, session, worker);
            }
            runs.vacate(member);
            endIfEmpty(run, false);
        }
    }

    private void leaveEarly(Member member, Session last, Worker worker) {
        Run run = runs.of(member);

        Integer size = runs.worldSize(run);
        if (size != null && WorldSizeRule.isYetToBeCounted(member, run, size)) {
            runs.countArrivalWithoutSeat();

            // It may have come for the next run, which has begun meanwhile.
            Run newer = runs.lineage(run).after(run);
            if (newer != null) {
                releaseIfGathered(newer);
            }
        }
        if (LeaveRule.leavesSeatEmpty(last, member, run, sessions)) {
            run.addEmptySeat(new Departure(worker, timers.nowMillis()));
            if (runs.settings().rejoinGraceMillis() > 0) {
                timers.setIfAbsent(
                        Timers.Purpose.REJOIN_GRACE, run.id(), runs.settings().rejoinGraceMillis());
            }
        }
    }

    private Member reseat(Member member, Session founder, Run to, boolean withItsKeys) {
        List<Session> connections = sessions.of(member);
        connections.forEach(session -> runs.detach(member, session));
        Member moved = seat(to, founder);
        connections.forEach(session -> runs.attach(moved, session));
        if (withItsKeys) {
            recorder.carryOver(member, moved);
        }
        runs.vacate(member);
        runs.placeAgain(moved);
        return moved;
    }

    private void endIfEmpty(Run first, boolean lastMovedOn) {
        Lineage lineage = runs.lineage(first);
        for (Run run = first; run != null && run.members().isEmpty(); ) {
            if ((lastMovedOn || run != first) && NextRunRule.awaitsStragglers(run, lineage)) {
                return;
            }
            Run next = lineage.after(run);
            runs.end(run);
            run = next;
        }
    }
}
