package dev.muster.internal.node;

import dev.muster.internal.explain.attempts.CommandState.Phase;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.CommandState.Stillness;
import dev.muster.internal.explain.attempts.RepeatedFailures;
import dev.muster.internal.explain.attempts.Setback;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.hook.Hooks;
import dev.muster.internal.node.link.CommandFailure;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.process.CommandActivity;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.process.Supervisor.Exit;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One start of the command, from then until its processes have gone and the report has its cause. It is for the main thread. */
final class Attempt {
    private static final long MEASURE_MILLIS = 500;
    private static final Exit FAILED = new Exit(1, 0);

    enum Outcome {
        SUCCEEDED,
        FAILED,
        /** This node has ended it, because it was over on another. */
        CALLED_OFF,
        /** By Ctrl-C, or by a signal such as a scheduler sends. */
        STOPPED
    }

    /** What all attempts share. */
    record Parts(
            AgentSettings settings,
            String host,
            Supervisor supervisor,
            AgentLoop loop,
            Leftovers leftovers,
            CommandReport report,
            Console console) {}

    private final Parts parts;
    private final Supervisor supervisor;
    private final AgentLoop loop;
    private final int number;
    private final int round;
    private final long startedAtMillis = Clock.nowMillis();
    private final long formedRunsBefore;
    private final CommandActivity activity;
    private long measureAtMillis;
    private Overseer.Order order = Overseer.Order.NONE;
    private Outcome outcome = Outcome.SUCCEEDED;
    private Exit exit = FAILED;
    private @Nullable Verdict ofStandstill;
    private boolean hasHung;
    private boolean hasSurvivors;
    private boolean hasLostAStoppedPeer;
    private long endedAtMillis;

    /** Make it just before the command starts. */
    Attempt(Parts parts, int number, int round) {
        this.parts = parts;
        this.supervisor = parts.supervisor;
        this.loop = parts.loop;
        this.number = number;
        this.round = round;
        this.formedRunsBefore = parts.report.formedRuns();
        this.activity = supervisor.activity();
    }

    int number() {
        return number;
    }

    int round() {
        return round;
    }

    Outcome outcome() {
        return outcome;
    }

    Exit exit() {
        return exit;
    }

    /** Whether some of its processes could not be ended. */
    boolean hasSurvivors() {
        return hasSurvivors;
    }

    /** Whether it has failed only because the ranks of another node were stopped. */
    boolean hasLostAStoppedPeer() {
        return hasLostAStoppedPeer;
    }

    boolean hasRestartsLeft() {
        return number < parts.settings.recovery().restarts();
    }

    /** Waits for the command's end, or brings it about, and then for that of its job. */
    void seeOut() throws InterruptedException {
        AgentSettings.Recovery flags = parts.settings.recovery();
        Optional<Exit> own = supervisor.awaitExit(() -> flags.acts() && hasOrder());
        boolean isUndisturbed = own.isPresent() && parts.leftovers.stayWith(supervisor.job(), own.get());
        if (own.isEmpty()) {
            takeOrder();
        }
        endedAtMillis = Clock.nowMillis();
        loop.commandEnded();
        own.ifPresent(this::judge);
        boolean isOver = outcome == Outcome.FAILED || outcome == Outcome.CALLED_OFF;
        if (isOver) {
            loop.say(standing(Phase.ENDING, null, ""));
        }
        if (own.isEmpty() || (isOver && hasRestartsLeft())) {
            endEverything(hasRestartsLeft());
        } else {
            parts.leftovers.end(supervisor.job(), isUndisturbed);
            loop.release();
        }
    }

    /** Waits until the report knows why it failed. */
    void record() {
        loop.catchUp();
        CommandFailure failure = exit.status() == 0 || outcome == Outcome.CALLED_OFF
                ? null
                : ofStandstill != null
                        ? new CommandFailure(exit.status(), false, null, ofStandstill)
                        : loop.fromHooks(hooks -> hooks.commandFailure(exit));
        if (failure != null && failure.hasOnlyLostAPeer() && parts.report.wasLastRunStopped()) {
            hasLostAStoppedPeer = true;
            failure = new CommandFailure(exit.status(), true, failure.first(), null);
        }
        parts.report.endAttempt(
                number, startedAtMillis, endedAtMillis, exit.status(), failure == null ? null : failure.verdict());
        if (failure != null) {
            loop.tellServers(failure);
            parts.report.stopInterruptedRuns();
        }
    }

    /** For a command that had succeeded, when another node's fails after all. */
    void callOff() {
        outcome = Outcome.CALLED_OFF;
        if (hasRestartsLeft()) {
            endEverything(true);
        }
    }

    /** For one that was called off. It fails as its peer's has. */
    void adopt(Setback setback) {
        exit = new Exit(setback.exitStatus(), 0);
        parts.report.amendAttempt(setback.exitStatus(), setback.cause());
    }

    /** What to tell the other nodes, once it is over here. */
    Standing standing(Phase phase, @Nullable RootCause cause, String refusal) {
        boolean hasFailed = outcome == Outcome.FAILED;
        return new Standing(
                phase,
                round,
                hasFailed ? number + 1 : number,
                Stillness.MOVING,
                hasFailed ? new Setback(parts.host, exit.status(), cause) : null,
                refusal);
    }

    RepeatedFailures.Work work() {
        Duration hang = hasHung ? parts.settings.recovery().hangTimeout() : null;
        return new RepeatedFailures.Work(
                parts.report.formedRuns() - formedRunsBefore,
                loop.fromHooks(Hooks::mostCollectives),
                endedAtMillis - startedAtMillis - (hang == null ? 0 : hang.toMillis()));
    }

    private boolean hasOrder() {
        order = askForOrder();
        return order != Overseer.Order.NONE;
    }

    private Overseer.Order askForOrder() {
        if (Clock.steadyMillis() >= measureAtMillis) {
            measureAtMillis = Clock.steadyMillis() + MEASURE_MILLIS;
            Set<Long> waiting = loop.<@Nullable Set<Long>>fromOverseer(Overseer::toMeasure);
            CommandActivity.Reading reading = waiting == null ? activity.skip() : activity.measure(waiting);
            return loop.fromOverseer(overseer -> overseer.orderAfter(reading));
        }
        return loop.fromOverseer(Overseer::order);
    }

    private void takeOrder() {
        hasHung = order == Overseer.Order.END_STANDSTILL
                || loop.fromOverseer(Overseer::intervention) == Overseer.Intervention.ENDED_A_HANG;
        if (order == Overseer.Order.END_STANDSTILL) {
            parts.console.say("every process of the command has stood still for "
                    + Phrases.duration(
                            Objects.requireNonNull(parts.settings.recovery().hangTimeout())
                                    .toMillis()) + ", so --hang-timeout ends it.");
            ofStandstill = loop.fromHooks(Hooks::verdictOnStandstill);
        }
        outcome = hasHung ? Outcome.FAILED : Outcome.CALLED_OFF;
        exit = hasHung ? new Exit(Setback.HUNG, 0) : FAILED;
    }

    /** A command whose ranks Muster has ended has failed, even if a pipe or a handler hides that from its status. */
    private void judge(Exit own) {
        Overseer.Intervention intervention = loop.fromOverseer(Overseer::intervention);
        hasHung = intervention == Overseer.Intervention.ENDED_A_HANG;
        exit = own;
        if (supervisor.wasAskedToStop()) {
            outcome = own.status() == 0 ? Outcome.SUCCEEDED : Outcome.STOPPED;
        } else if (intervention != Overseer.Intervention.NONE) {
            outcome = Outcome.FAILED;
            exit = hasHung ? new Exit(Setback.HUNG, 0) : own.status() == 0 || own.signal() != 0 ? FAILED : own;
        } else if (own.status() != 0) {
            boolean wasSignalled =
                    own.isStop() || supervisor.wasWarned() || loop.fromHooks(Hooks::wasLauncherSignalled);
            outcome = wasSignalled ? Outcome.STOPPED : Outcome.FAILED;
        }
    }

    private void endEverything(boolean isFollowedByAnother) {
        loop.closeUnformedRuns();
        hasSurvivors = !parts.leftovers.endAttempt(supervisor.job(), isFollowedByAnother);
        loop.release();
    }
}
