package dev.muster.internal.core.runs.rules;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;

import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.core.runs.FollowUp;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.KeyUse.Action;
import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.Placement;
import dev.muster.internal.core.runs.Recorder;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyShape;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Places connections in runs by their traffic. It asks each rule in turn, and if none calls for a move, the connection
 * stays in the same run as its peers.
 */
public final class InferredPlacement implements Placement {
    /** The wire never says that a group is whole, so it counts as formed once it has been quiet for this long. */
    private static final long SETTLED_AFTER_MILLIS = 1000;

    private final Runs runs;
    private final Sessions sessions;
    private final Recorder recorder;
    private final Timers timers;
    private final Consumer<FollowUp> later;
    private final Seating seating;

    public InferredPlacement(Runs runs, Sessions sessions, Recorder recorder, Timers timers, Consumer<FollowUp> later) {
        this.runs = runs;
        this.sessions = sessions;
        this.recorder = recorder;
        this.timers = timers;
        this.later = later;
        this.seating = new Seating(runs, sessions, recorder, timers);
    }

    @Override
    public void counted(Session session) {
        Member member = session.member(DEFAULT_PREFIX);
        if (member != null && member.founder() != session.id() && !session.hasUsedGroupKeys()) {
            // The connection was mistaken for an idle clone between its greeting and this count. Clones do not count
            // themselves, so it gets a seat of its own.
            seating.leave(member, session);
        } else if (member != null || session.has(Trait.STEPPED_ASIDE)) {
            return;
        }
        Member old = sessions.newestMemberOf(session.process(), DEFAULT_PREFIX, Member::hasFormed);
        if (old != null && StaleRule.isStale(old, runs, sessions)) {
            runs.lineage(runs.of(old)).rememberReplaced(old.process());
        }
        seating.seat(runs.openOrCreate(DEFAULT_PREFIX), session);
    }

    @Override
    public void stepAside(Session session) {
        Member member = session.member(DEFAULT_PREFIX);
        if (member != null
                && !member.hasFormed()
                && !session.hasUsedGroupKeys()
                && member.sessions().size() == 1) {
            seating.stepOut(member, session);
        }
    }

    @Override
    public void usesDefaultStore(Session session) {
        if (session.member(DEFAULT_PREFIX) == null && !session.has(Trait.COUNTED) && !session.has(Trait.LISTED_KEYS)) {
            Member leader = JoinRule.leaderOf(session, DEFAULT_PREFIX, false, sessions);
            if (leader != null) {
                runs.attach(leader, session);
            }
        }
    }

    @Override
    public @Nullable Run place(KeyUse use) {
        Session session = use.session();
        Member member = session.member(use.shape().prefix());
        if (member == null) {
            member = join(use);
            if (member == null) {
                return JoinRule.visited(use, runs.newest(use.shape().prefix()));
            }
        }
        Run run = runs.of(member);
        if (use.shape().kind() == KeyShape.Kind.FAILURE_SIGNAL) {
            if (use.isWrite()) {
                // Whoever finds the signal aborts, so no newcomer may join this run.
                runs.close(run, Reason.DUMP_SIGNAL, session.worker(member));
                run.markBroken();
            }
            session.mark(Trait.POLLED_FAILURE_SIGNAL);
            return run;
        }
        return member.hasFormed() || JoinRule.isFormingStep(use) ? form(use, member, run) : run;
    }

    @Override
    public boolean holds(KeyUse wait, Run run) {
        Member member = wait.session().member(run.prefix());
        if (member == null) {
            return false;
        } else if (ReturnRule.holds(wait, member, run)) {
            timers.setIfAbsent(Timers.Purpose.REINIT_HOLD, wait.session().id(), ReturnRule.HOLD_MILLIS);
            return true;
        }
        return WorldSizeRule.holds(wait, member, run, runs.worldSize(run));
    }

    @Override
    public void left(Session session) {
        timers.cancel(Timers.Purpose.REINIT_HOLD, session.id());
        session.members().forEach(member -> seating.leave(member, session));
    }

    @Override
    public void timerFired(Timers.Key timer) {
        if (timer.purpose() == Timers.Purpose.REINIT_HOLD) {
            Session session = sessions.get(timer.id());
            session.mark(Trait.SHARES_ITS_PID);
            later.accept(new FollowUp.PlaceAgain(session));
            return;
        }
        Run run = Objects.requireNonNull(runs.find(timer.id()), "a timer has outlived its run");
        if (timer.purpose() == Timers.Purpose.REJOIN_GRACE) {
            closeIfSeatStayedEmpty(run);
        } else {
            review(run);
        }
    }

    /** Returns null for a visitor. */
    private @Nullable Member join(KeyUse use) {
        String prefix = use.shape().prefix();
        JoinRule.Decision decision = JoinRule.decide(use, sessions, runs.newest(prefix) != null);
        if (decision instanceof JoinRule.Follow follow) {
            runs.attach(follow.leader(), use.session());
            return follow.leader();
        }
        return decision instanceof JoinRule.Join ? seating.seat(runs.openOrCreate(prefix), use.session()) : null;
    }

    /** Moves the member on until the step fits its run, and records the step there. */
    private Run form(KeyUse use, Member start, Run startRun) {
        Session session = use.session();
        Member member = start;
        Run run = startRun;
        if (SharedPidRule.isAnotherWorker(use, member, run)) {
            runs.detach(member, session);
            member = seating.seat(run, session);
        }
        boolean reinitialising = member.hasFormed() && !member.isLatecomer();
        for (Reason why = reasonToMove(use, member, run); why != null; why = reasonToMove(use, member, run)) {
            member = seating.moveOn(member, use, why, reinitialising);
            if (member == null) {
                return run;
            }
            run = runs.of(member);
            timers.cancel(Timers.Purpose.REINIT_HOLD, session.id());
        }
        if (!ReturnRule.holds(use, member, run)) {
            record(use, member, run);
        }
        return run;
    }

    private @Nullable Reason reasonToMove(KeyUse use, Member member, Run run) {
        if (!member.hasFormed() && LatecomerRule.neverBegan(run) && !run.isFedByPrevious()) {

            return Reason.SUPERSEDED;
        }
        Reason why = RepeatRule.reasonToMove(use, member, run);
        why = why != null ? why : ReturnRule.reasonToMove(use, member, run);
        why = why != null ? why : OpeningRule.reasonToMove(use, member, run, runs.worldSize(run) != null);
        return why != null ? why : WorldSizeRule.reasonToMove(use, member, run, runs.worldSize(run));
    }

    private void record(KeyUse use, Member member, Run run) {
        Session session = use.session();
        boolean first = run.number() == 0;
        if (member.hasFormed()
                && !session.has(Trait.USED_FORMATION_KEY)
                && !run.isGathered()
                && runs.worldSize(run) != null
                && !runs.leaderOf(member).has(Trait.COUNTED)) {
            // This connection looks like a clone, but may be another rank with the same pid. Count it towards the
            // world size, or it could be held waiting for its own arrival.
            runs.countArrivalWithoutSeat();
            seating.releaseIfGathered(run);
        }
        session.mark(Trait.USED_RUN_KEY);
        recorder.forms(member, run, use);
        if (first) {
            seating.bringLatecomers(run, use.shape().opening());
        } else if (use.action() == Action.SET && !run.duplicates().isEmpty()) {
            Run earlier = runs.lineage(run).before(run);
            if (earlier != null) {
                seating.noteDuplicate(use, earlier, run);
            }
        }
    }

    private void review(Run run) {
        long now = timers.nowMillis();
        if (run.isOpen()) {
            if (now - run.exchanges().worldKeyUsedAtMillis() >= SETTLED_AFTER_MILLIS && runs.looksWhole(run)) {
                runs.markFormed(run);
            }
            runs.review(run);
        } else if (FenceRule.anyoneWaits(run, sessions, now)) {
            FenceRule.Decision decision = FenceRule.decide(run, runs, sessions, now);
            if (decision != null) {
                run.markBroken();
                runs.fence(run, decision.doomed(), decision.why());
            }
            runs.review(run);
        }
    }

    private void closeIfSeatStayedEmpty(Run run) {
        List<Departure> empty = run.emptySeats();
        if (empty.isEmpty()) {
            return;
        }
        long remaining = empty.get(0).atMillis() + runs.settings().rejoinGraceMillis() - timers.nowMillis();
        if (remaining > 0) {
            timers.setIfAbsent(Timers.Purpose.REJOIN_GRACE, run.id(), remaining);
        } else {
            runs.close(run, Reason.SEAT_EMPTY, empty.get(0).worker());
            run.markBroken();
        }
    }
}
