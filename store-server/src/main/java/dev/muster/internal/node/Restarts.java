package dev.muster.internal.node;

import dev.muster.internal.explain.attempts.CommandState.Phase;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.RepeatedFailures;
import dev.muster.internal.explain.attempts.Setback;
import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.node.Agreement.Decision;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Peers;
import dev.muster.internal.node.process.StartException;
import dev.muster.internal.node.process.Supervisor;
import org.jspecify.annotations.Nullable;

/** Runs the command's attempts, one after another and in step with its peers. It is for the main thread. */
final class Restarts {
    interface Starter {
        void start(int attempt) throws AgentException, StartException;
    }

    private final Attempt.Parts parts;
    private final AgentLoop loop;
    private final CommandReport report;
    private final Console console;
    private final AgentSettings settings;
    private final Starter starter;
    private final Agreement agreement;
    private final RepeatedFailures repeats = new RepeatedFailures();

    Restarts(Attempt.Parts parts, Starter starter) {
        this.parts = parts;
        this.loop = parts.loop();
        this.report = parts.report();
        this.console = parts.console();
        this.settings = parts.settings();
        this.starter = starter;
        this.agreement = new Agreement(parts);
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
            if (attempt.outcome() == Attempt.Outcome.SUCCEEDED && agreement.awaitPeersFailure(attempt)) {
                attempt.callOff();
            }
            Decision decision = decide(attempt);
            if (!decision.refusal().isEmpty()) {
                return end(attempt, decision.refusal());
            }
            announceRestart(attempt, decision);
            Attempt next = new Attempt(parts, decision.attempt(), decision.round());
            try {
                loop.say(Standing.running(decision.round(), decision.attempt()));
                starter.start(decision.attempt());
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
        if (attempt.outcome() == Attempt.Outcome.FAILED && !attempt.hasLostAStoppedPeer()) {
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
        if (hasFailed && cause != null && !parts.supervisor().wasAskedToStop()) {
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
        String next = "attempt " + decision.attempt() + " (restart " + decision.attempt() + " of "
                + settings.recovery().restarts() + ")";
        if (decision.attempt() == attempt.number() || cause == null) {
            console.say("starting " + next + ", in step with the other nodes.");
        } else {
            console.say("attempt " + attempt.number() + " has failed. Cause: " + cause.message());
            console.say("starting " + next + ".");
        }
        String news = (cause == null ? "" : cause.hasHung() ? "has hung, and " : "has failed, and ") + "is starting "
                + next + ".";
        loop.announce(announcer -> announcer.tellOfRestart(cause, news));
    }

    private Decision decide(Attempt attempt) {
        RootCause cause = report.causeOfAttempt();
        String refusal = ownRefusal(attempt, cause);
        boolean hasPeers = loop.fromPeers(Peers::exist);
        if (attempt.outcome() == Attempt.Outcome.CALLED_OFF && hasPeers) {
            // Even with no restart left, it needs to hear why its peer has failed.
            Decision decision = agreement.reach(attempt, attempt.standing(Phase.READY, null, ""), refusal);
            loop.fromPeers(peers -> peers.setbackSince(attempt.round())).ifPresent(attempt::adopt);
            return decision;
        } else if (!refusal.isEmpty()) {
            return Decision.refuse(refusal);
        }
        return hasPeers
                ? agreement.reach(attempt, attempt.standing(Phase.READY, cause, ""), "")
                : new Decision(attempt.round() + 1, attempt.number() + 1, "");
    }

    private String ownRefusal(Attempt attempt, @Nullable RootCause cause) {
        boolean isRepeat = repeats.isRepeat(cause, attempt.work());
        boolean wasWarned = attempt.outcome() == Attempt.Outcome.CALLED_OFF
                && parts.supervisor().wasWarned();
        if (attempt.outcome() == Attempt.Outcome.STOPPED || parts.supervisor().wasAskedToStop() || wasWarned) {
            return agreement.stopped();
        } else if (attempt.outcome() == Attempt.Outcome.SUCCEEDED) {
            return "The command on " + parts.host() + " has ended.";
        } else if (attempt.hasSurvivors()) {
            return "Some of its processes on " + parts.host() + " could not be ended.";
        } else if (attempt.outcome() == Attempt.Outcome.FAILED && !attempt.hasRestartsLeft()) {
            return agreement.usedUp();
        }
        return isRepeat ? "It has failed in the same way twice running, before any progress." : "";
    }
}
