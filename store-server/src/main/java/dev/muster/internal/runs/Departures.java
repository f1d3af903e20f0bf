package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.runs.Ending.Reason;
import java.util.List;

/** What a connection's leaving does to its runs: rule 2 of docs/runs.md. */
final class Departures {
    private final Runs runs;
    private final Timers timers;
    private final Backlog backlog;
    private final long rejoinGraceMillis;

    Departures(Parts parts, Runs runs) {
        this.runs = runs;
        this.timers = parts.timers();
        this.backlog = parts.backlog();
        this.rejoinGraceMillis = parts.settings().rejoinGraceMillis();
    }

    void leave(Session session) {
        for (Member member : session.seats()) {
            Run run = member.run;
            Worker worker = session.worker(member);
            member.sessions.remove(session);
            session.setSeat(run.lineage.scope, null);
            // A clone may have followed an idle second store of its process, which is free to go.
            boolean anchor = session == member.founder && session.usedGroupKeys;
            if (member.exchanged && (anchor || !member.isPresent())) {
                runs.close(run, Reason.MEMBER_LEFT, worker);
            }
            if (!member.exchanged && anchor && session == member.firstToUseWorldKey) {
                // Its clones may be slower to close, and must not keep a dead rank's keys meanwhile.
                for (Session clone : member.sessions) {
                    clone.setSeat(run.lineage.scope, null);
                    backlog.rewait(clone);
                }
                member.sessions.clear();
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
            run.emptySeats.add(new StoreView.Departure(worker, timers.nowMillis()));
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
        List<StoreView.Departure> empty = run.emptySeats.oldestFirst();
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
