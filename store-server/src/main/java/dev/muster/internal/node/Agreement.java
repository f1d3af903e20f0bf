package dev.muster.internal.node;

import dev.muster.internal.explain.attempts.CommandState.Phase;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.PeersState;
import dev.muster.internal.explain.attempts.PeersState.Stage;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.link.Peers;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Waits, between two attempts, until the job's nodes agree on what comes next. It is for the main thread. */
final class Agreement {
    private static final long POLL_MILLIS = 10;
    private static final long SLOW_POLL_MILLIS = 100;
    /** A shorter wait for the other nodes is no news. */
    private static final long QUIET_MILLIS = 3000;

    /** The refusal is empty if they start again. */
    record Decision(int round, int attempt, String refusal) {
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
    private final Console console;
    private final AgentSettings settings;

    Agreement(Attempt.Parts parts) {
        this.parts = parts;
        this.loop = parts.loop();
        this.console = parts.console();
        this.settings = parts.settings();
    }

    /** A node that has finished must start again if another then fails, as in its last save. Returns whether one has. */
    boolean awaitPeersFailure(Attempt attempt) {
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
            } else if (loop.fromPeers(Peers::areLost)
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

    /** Says that this node is ready, unless it refuses, and waits until all are or one never will be. */
    Decision reach(Attempt attempt, Standing first, String ownRefusal) {
        Standing ready = ownRefusal.isEmpty() ? first : attempt.standing(Phase.QUIT, null, ownRefusal);
        loop.say(ready);
        Wait wait = new Wait("to end its attempt");
        while (!parts.supervisor().wasAskedToStop()) {
            Sight sight = look();
            PeersState state = Objects.requireNonNull(sight.state);
            boolean isCurrent = state.round() == ready.round();
            // The node that has failed gives its cause once its own processes have gone.
            boolean awaitsCause = state.setback() != null
                    && state.setback().cause() == null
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

    String stopped() {
        return "A signal has stopped the command on " + parts.host() + ".";
    }

    String usedUp() {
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
