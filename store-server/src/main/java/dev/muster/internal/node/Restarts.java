package dev.muster.internal.node;

import dev.muster.internal.explain.attempts.CommandState.Phase;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.PeersState;
import dev.muster.internal.explain.attempts.PeersState.Stage;
import dev.muster.internal.explain.attempts.RepeatedFailures;
import dev.muster.internal.explain.attempts.Setback;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Peers;
import dev.muster.internal.node.process.StartException;
import dev.muster.internal.node.process.Supervisor;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Runs the command's attempts, one after another and in step with its peers. It is for the main thread. */
final class Restarts {
    private static final long POLL_MILLIS = 10;
    private static final long SLOW_POLL_MILLIS = 100;
    /** A shorter wait for the other nodes is no news. */
    private static final long QUIET_MILLIS = 3000;

    interface Starter {
        void start(int attempt) throws AgentException, StartException;
    }

    /** What the nodes have agreed. The refusal is empty if they start again. */
    private record Decision(int round, int attempt, String refusal) {
        static Decision refuse(String why) {
            return new Decision(0, 0, why);
        }
    }

    /** What is known of the peers at one moment. */
    private record Sight(
            @Nullable PeersState state,
            boolean isInTouch,
            @Nullable String lostKeeper) {}

    private final Attempt.Parts parts;
    private final AgentLoop loop;
    private final CommandReport report;
    private final Console console;
    private final AgentSettings settings;
    private final Starter starter;
    private final RepeatedFailures repeats = new RepeatedFailures();
    private @Nullable Setback lastSetback;

    Restarts(Attempt.Parts parts, Starter starter) {
        this.parts = parts;
        this.loop = parts.loop();
        this.report = parts.report();
        this.console = parts.console();
        this.settings = parts.settings();
        this.starter = starter;
    }

    /** Call it once the command has first been started. It returns how the agent is to end. */
    Supervisor.Exit run() throws InterruptedException {
        Attempt attempt = new Attempt(parts, 0, 0);
        while (true) {
            attempt.seeOut();
            if (settings.recovery().restarts() == 0) {
                return endWithoutRestarts(attempt);
            }
            attempt.record();
            if (attempt.outcome() == Attempt.Outcome.SUCCEEDED && awaitPeersFailure(attempt)) {
                attempt.callOff();
            }
            Decision decision = decide(attempt);
            if (!decision.refusal.isEmpty()) {
                return end(attempt, decision.refusal);
            }
            announceRestart(attempt, decision);
            Attempt next = new Attempt(parts, decision.attempt, decision.round);
            try {
                loop.say(Standing.running(decision.round, decision.attempt));
                starter.start(decision.attempt);
            } catch (AgentException | StartException e) {
                return end(
                        attempt,
                        "It could not be started again on " + parts.host() + ": "
                                + Phrases.sentence(String.valueOf(e.getMessage())));
            }
            attempt = next;
        }
    }

    private Supervisor.Exit endWithoutRestarts(Attempt attempt) {
        parts.leftovers().nameTheRest(parts.supervisor().job());
        loop.awaitPeers();
        attempt.record();
        RootCause cause = report.causeOfAttempt();
        if (attempt.outcome() == Attempt.Outcome.FAILED) {
            // Its peers have the cause of a run's failure too, and one of them posts that.
            loop.announce(announcer -> announcer.tellOfFailure(cause, "", report.isCauseOfARun(cause)));
        } else {
            loop.announce(announcer -> announcer.tellOfRuns(null));
        }
        loop.say(attempt.standing(
                Phase.QUIT, cause, "The command on " + parts.host() + " has ended, and has no --restarts."));
        return attempt.exit();
    }

    private Supervisor.Exit end(Attempt attempt, String refusal) {
        RootCause cause = report.causeOfAttempt();
        boolean hasFailed =
                attempt.outcome() == Attempt.Outcome.FAILED || attempt.outcome() == Attempt.Outcome.CALLED_OFF;
        if (hasFailed
                || (attempt.outcome() == Attempt.Outcome.STOPPED
                        && !parts.supervisor().wasAskedToStop())) {
            console.say("the job is not restarted. " + refusal);
            report.noteNotRestarted(refusal);
        }
        if (hasFailed && !parts.supervisor().wasAskedToStop()) {
            loop.announce(announcer -> announcer.tellOfFailure(cause, "It is not restarted. " + refusal, true));
        } else {
            loop.announce(announcer -> announcer.tellOfRuns(null));
        }
        Standing quit = attempt.standing(Phase.QUIT, cause, refusal);
        // Whoever has posted a failure keeps its place as the speaker, so that no other node posts it again.
        loop.say(
                hasFailed && quit.setback() == null
                        ? quit.with(new Setback(parts.host(), attempt.exit().status(), cause))
                        : quit);
        parts.leftovers().nameTheRest(parts.supervisor().job());
        loop.awaitPeers();
        loop.catchUp();
        return attempt.exit();
    }

    private void announceRestart(Attempt attempt, Decision decision) {
        RootCause cause = report.causeOfAttempt();
        String next = "attempt " + decision.attempt + " (restart " + decision.attempt + " of "
                + settings.recovery().restarts() + ")";
        if (decision.attempt == attempt.number() || cause == null) {
            console.say("starting " + next + ", in step with the other nodes.");
        } else {
            console.say("attempt " + attempt.number() + " has failed. Cause: " + cause.message());
            console.say("starting " + next + ".");
        }
        String news = (cause == null ? "" : cause.hasHung() ? "has hung, and " : "has failed, and ") + "is starting "
                + next + ".";
        loop.announce(announcer -> announcer.tellOfRestart(cause, news));
    }

    /** A node that has finished must start again if another then fails, as in its last save. Returns whether one has. */
    private boolean awaitPeersFailure(Attempt attempt) {
        if (!loop.fromPeers(Peers::exist)) {
            return false;
        }
        loop.say(attempt.standing(Phase.FINISHED, null, ""));
        Wait wait = new Wait("to finish");
        while (!parts.supervisor().wasAskedToStop()) {
            Sight sight = look();
            PeersState state = Objects.requireNonNull(sight.state);
            if (state.round() >= attempt.round() && state.stage().isOver()) {
                return true;
            } else if (sight.lostKeeper != null
                    || (state.round() == attempt.round() && state.stage() == Stage.FINISHED)
                    || wait.isLongerThan(settings.giveUpAfter())) {
                return false;
            } else if (sight.isInTouch && !state.awaited().isEmpty()) {
                wait.beginAgain(); // They are at work.
            }
            wait.pause(state);
        }
        return false;
    }

    private Decision decide(Attempt attempt) {
        RootCause cause = report.causeOfAttempt();
        String refusal = ownRefusal(attempt, cause);
        boolean hasPeers = loop.fromPeers(Peers::exist);
        if (attempt.outcome() == Attempt.Outcome.CALLED_OFF && hasPeers) {
            // Even with no restart left, it needs to hear why its peer has failed.
            Decision decision = agreeWithPeers(attempt, attempt.standing(Phase.READY, null, ""), refusal);
            Optional.ofNullable(lastSetback).ifPresent(attempt::adopt);
            return decision;
        } else if (!refusal.isEmpty()) {
            return Decision.refuse(refusal);
        }
        return hasPeers
                ? agreeWithPeers(attempt, attempt.standing(Phase.READY, cause, ""), "")
                : new Decision(attempt.round() + 1, attempt.number() + 1, "");
    }

    private String ownRefusal(Attempt attempt, @Nullable RootCause cause) {
        boolean isRepeat = repeats.isRepeat(attempt.outcome() == Attempt.Outcome.FAILED ? cause : null, attempt.work());
        if (attempt.outcome() == Attempt.Outcome.STOPPED || parts.supervisor().wasAskedToStop()) {
            return stopped();
        } else if (attempt.outcome() == Attempt.Outcome.SUCCEEDED) {
            return "The command on " + parts.host() + " has ended.";
        } else if (attempt.hasSurvivors()) {
            return "Some of its processes on " + parts.host() + " could not be ended.";
        } else if (attempt.outcome() == Attempt.Outcome.FAILED && !attempt.hasRestartsLeft()) {
            return usedUp();
        }
        return isRepeat ? "It has failed in the same way twice running, before any progress." : "";
    }

    private Decision agreeWithPeers(Attempt attempt, Standing first, String ownRefusal) {
        Standing ready = ownRefusal.isEmpty() ? first : attempt.standing(Phase.QUIT, null, ownRefusal);
        loop.say(ready);
        lastSetback = null;
        Wait wait = new Wait("to end its attempt");
        while (!parts.supervisor().wasAskedToStop()) {
            Sight sight = look();
            PeersState state = Objects.requireNonNull(sight.state);
            boolean isCurrent = state.round() == ready.round();
            lastSetback = state.round() >= ready.round() && state.setback() != null ? state.setback() : lastSetback;
            // The node that has failed gives its cause once its own processes have gone.
            boolean awaitsCause = lastSetback != null
                    && lastSetback.cause() == null
                    && attempt.outcome() == Attempt.Outcome.CALLED_OFF
                    && sight.isInTouch
                    && !wait.isLongerThan(Duration.ofMillis(QUIET_MILLIS));
            String refusal = !ownRefusal.isEmpty() ? ownRefusal : state.refusal();
            if (!refusal.isEmpty() && !awaitsCause) {
                return Decision.refuse(refusal);
            } else if (refusal.isEmpty() && sight.lostKeeper != null) {
                return Decision.refuse(
                        "The node " + sight.lostKeeper + " has not returned: its `muster run` has gone.");
            } else if (refusal.isEmpty()
                    && state.round() > ready.round()
                    && !state.stage().isOver()) {
                return next(state.round(), state.attempt());
            } else if (state.round() > ready.round()) {
                ready = ready.inRound(state.round());
                loop.say(ready);
            } else if (refusal.isEmpty() && isCurrent && state.stage() == Stage.READY && sight.isInTouch) {
                return next(state.round() + 1, state.attempt());
            } else if (wait.isLongerThan(patienceAt(state, sight.isInTouch))) {
                return Decision.refuse(whoIsMissing(state, sight.isInTouch));
            }
            wait.pause(state);
        }
        return Decision.refuse(stopped());
    }

    private Decision next(int round, int attempt) {
        return attempt > settings.recovery().restarts() ? Decision.refuse(usedUp()) : new Decision(round, attempt, "");
    }

    /** A node that is ending its ranks may give them {@code --kill-after} to save. */
    private Duration patienceAt(PeersState state, boolean isInTouch) {
        return isInTouch && state.stage() == Stage.ENDING
                ? settings.giveUpAfter().plus(settings.killAfter())
                : settings.giveUpAfter();
    }

    private String whoIsMissing(PeersState state, boolean isInTouch) {
        String within = " in " + Phrases.duration(patienceAt(state, isInTouch).toMillis()) + " (--give-up-after).";
        if (!isInTouch) {
            return "The server, through which its nodes agree to restart, has not returned" + within;
        }
        return state.awaited().isEmpty()
                ? "One of its nodes has not returned" + within
                : Phrases.verb(state.awaited().size(), "The node ", "The nodes ") + String.join(", ", state.awaited())
                        + Phrases.verb(state.awaited().size(), " has", " have") + " not returned" + within;
    }

    private String stopped() {
        return "A signal has stopped the command on " + parts.host() + ".";
    }

    private String usedUp() {
        return "It has used its " + Phrases.count(settings.recovery().restarts(), "restart") + ".";
    }

    private Sight look() {
        return loop.fromPeers(peers -> new Sight(peers.state(), peers.areInTouch(), peers.lostKeeper()));
    }

    /** One wait for the other nodes, which says so once it has lasted. */
    private final class Wait {
        private final String purpose;
        private final long beganAtMillis = Clock.steadyMillis();
        private long sinceMillis = beganAtMillis;
        private boolean hasTold;

        Wait(String purpose) {
            this.purpose = purpose;
        }

        boolean isLongerThan(Duration time) {
            return Clock.steadyMillis() - sinceMillis > time.toMillis();
        }

        void beginAgain() {
            sinceMillis = Clock.steadyMillis();
        }

        void pause(PeersState state) {
            boolean isLong = Clock.steadyMillis() - beganAtMillis > QUIET_MILLIS;
            if (isLong && !hasTold) {
                hasTold = true;
                console.say("waiting for "
                        + (state.awaited().isEmpty() ? "another node" : String.join(", ", state.awaited())) + " "
                        + purpose + ". Ctrl-C ends the wait.");
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(isLong ? SLOW_POLL_MILLIS : POLL_MILLIS));
        }
    }
}
