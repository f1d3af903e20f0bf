package dev.muster.internal.node;

import dev.muster.internal.explain.attempts.CommandState.Phase;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.CommandState.Stillness;
import dev.muster.internal.explain.attempts.PeersState;
import dev.muster.internal.explain.attempts.Setback;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.hook.TrappedRanks;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Links;
import dev.muster.internal.node.link.Peers;
import dev.muster.internal.node.process.CommandActivity;
import dev.muster.internal.node.process.Supervisor;
import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Ends ranks that cannot go on while their command runs, and says when the whole attempt is over. The agent's loop owns it. */
final class Overseer {
    private static final long TICK_MILLIS = 100;

    /** Why the agent is to end its command, which has not ended by itself. */
    enum Order {
        NONE,
        /** Its attempt is over on another node. */
        FOLLOW_PEERS,
        END_STANDSTILL
    }

    /** What Muster has done to the command's ranks, and nothing has put right. */
    enum Intervention {
        NONE,
        ENDED_BLOCKED_RANKS,
        ENDED_A_HANG
    }

    private final AgentSettings.Recovery flags;
    private final Supervisor supervisor;
    private final Peers peers;
    private final TrappedRanks trapped;
    private final CommandReport report;
    private final Console console;
    private final Announcer announcer;
    private final @Nullable HangTimeout hangTimeout;
    private Standing standing = Standing.FIRST;
    private Intervention intervention = Intervention.NONE;
    private long formedRunsThen;
    private String endedScript = "";
    private boolean isScriptBack;
    /** While ranks are being ended, one may be saving, and nothing else must signal it. */
    private final AtomicInteger endings = new AtomicInteger();

    Overseer(
            EventLoop loop,
            AgentSettings settings,
            Supervisor supervisor,
            Links links,
            TrappedRanks trapped,
            CommandReport report,
            Console console,
            Announcer announcer) {
        this.flags = settings.recovery();
        this.supervisor = supervisor;
        this.peers = links.peers();
        this.trapped = trapped;
        this.report = report;
        this.console = console;
        this.announcer = announcer;
        Duration timeout = flags.hangTimeout();
        this.hangTimeout = timeout == null
                ? null
                : new HangTimeout(timeout, settings, links, trapped, report, console, this::endHang);
        if (flags.isOn()) {
            links.onPeersChange(supervisor::wake);
            loop.scheduleWithFixedDelay(this::tick, TICK_MILLIS, TICK_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    void say(Standing now) {
        if (now.phase() == Phase.RUNNING) {
            intervention = Intervention.NONE;
        }
        standing = now;
        peers.say(now);
    }

    /** A new run of the same script has put it right. One of another, such as an evaluation that comes next, has not. */
    Intervention intervention() {
        return isScriptBack && report.formedRuns() > formedRunsThen ? Intervention.NONE : intervention;
    }

    void rankCame(long pid) {
        isScriptBack |=
                intervention != Intervention.NONE && supervisor.scriptOf(pid).equals(endedScript);
    }

    /** The ranks whose use of a processor means nothing, or null if the command is not to be measured now. */
    @Nullable
    Set<Long> toMeasure() {
        return hangTimeout == null || endings.get() > 0 || hangTimeout.isMoving() ? null : trapped.waiting();
    }

    Order orderAfter(CommandActivity.Reading reading) {
        trapped.noteWorking(reading.working());
        long stillMillis = reading.stillMillis();
        if (hangTimeout != null) {
            standing = standing.with(hangTimeout.judge(stillMillis));
            peers.say(standing);
            hangTimeout.warnOf(stillnessOfJob(), stillMillis);
        }
        return order();
    }

    Order order() {
        PeersState state = peers.state();
        if (supervisor.wasAskedToStop() || endings.get() > 0) {
            return Order.NONE;
        } else if (flags.restarts() > 0
                && state != null
                && state.size() > 1
                && state.stage().isOver()
                && state.round() >= standing.round()) {
            return Order.FOLLOW_PEERS;
        }
        if (hangTimeout == null || stillnessOfJob() != Stillness.OVERDUE) {
            return Order.NONE;
        } else if (!hangTimeout.abandonRuns()) {
            return Order.END_STANDSTILL;
        }
        // Their launcher may restart them.
        standing = standing.with(Stillness.MOVING);
        return Order.NONE;
    }

    private Stillness stillnessOfJob() {
        PeersState state = peers.state();
        return state == null || !peers.areInTouch()
                ? standing.stillness()
                : Collections.min(List.of(standing.stillness(), state.stillness()));
    }

    private void tick() {
        boolean isRunning = standing.phase() == Phase.RUNNING;
        if (isRunning) {
            announcer.tellOfFailedRuns();
        }
        if (hangTimeout != null) {
            hangTimeout.tick();
        }
        PeersState state = peers.state();
        Setback setback = state == null || state.round() != standing.round() ? null : state.setback();
        if (isRunning && hangTimeout != null && setback != null && setback.exitStatus() == Setback.HUNG) {
            hangTimeout.endLateRanks();
        }
        List<Long> blocked = isRunning && flags.restarts() > 0 ? trapped.abandonBlocked() : List.of();
        if (!blocked.isEmpty()) {
            console.say("--restarts ends " + Phrases.count(blocked.size(), "rank")
                    + " here that would wait in vain for a lost peer.");
            end(Intervention.ENDED_BLOCKED_RANKS, new TrappedRanks.Doomed(blocked, List.of()));
        }
    }

    private void endHang(TrappedRanks.Doomed ranks) {
        end(Intervention.ENDED_A_HANG, ranks);
    }

    private void end(Intervention why, TrappedRanks.Doomed ranks) {
        intervention = Collections.max(List.of(intervention(), why));
        formedRunsThen = report.formedRuns();
        endedScript =
                ranks.pids().stream().findFirst().map(supervisor::scriptOf).orElse(endedScript);
        isScriptBack = false;
        endings.incrementAndGet();
        Runnable end = () -> {
            try {
                supervisor.job().endHung(ranks.pids(), ranks.waiting());
            } finally {
                endings.decrementAndGet();
                supervisor.wake();
            }
        };
        new Thread(end, "stop").start();
    }
}
