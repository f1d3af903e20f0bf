package dev.muster.internal.node;

import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.process.JobProcesses;
import dev.muster.internal.node.process.Leftover;
import dev.muster.internal.node.process.RankReports;
import dev.muster.internal.node.process.Supervisor;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Decides what becomes of the processes that outlive the command, and tells the user. */
final class Leftovers implements RankReports {
    private static final int MOST_AWAITED_NAMED = 3;
    private static final int MOST_LEFT_NAMED = 10;

    private final AgentSettings settings;
    private final @Nullable AgentLoop agentLoop;
    private final Console console;

    /** @param agentLoop null if the hook is off */
    Leftovers(AgentSettings settings, @Nullable AgentLoop agentLoop, Console console) {
        this.settings = settings;
        this.agentLoop = agentLoop;
        this.console = console;
    }

    JobProcesses.Terms terms() {
        return new JobProcesses.Terms(settings.killAfter(), this, this::tellOfWait);
    }

    @Override
    public List<Long> pids() {
        return agentLoop == null ? List.of() : agentLoop.ranks();
    }

    @Override
    public boolean waitsForLostPeer(long pid) {
        return agentLoop != null && agentLoop.fromHooks(hooks -> hooks.waitsForLostPeer(pid));
    }

    @Override
    public boolean isStuck(long pid) {
        return agentLoop != null && agentLoop.fromHooks(hooks -> hooks.trapped().isStuck(pid));
    }

    /** Stays with a job that outlives its command. Returns whether it ran to its end, and was not ended or interrupted. */
    boolean stayWith(JobProcesses job, Supervisor.Exit exit) {
        // With the hook off, the job needs nothing of the agent.
        return job.mayOutlive(exit) && (agentLoop == null || job.stay(this::closeIfIdle));
    }

    /** @param isUndisturbed what {@link #stayWith} has returned */
    void end(JobProcesses job, boolean isUndisturbed) {
        if (!settings.keepLeftovers()) {
            tell(isUndisturbed ? job.endOrphanedLoaders() : job.end(this::closeIfIdle));
        }
    }

    /** Ends the command too. Returns whether all have gone. */
    boolean endAttempt(JobProcesses job, boolean isFollowedByAnother) {
        JobProcesses.Sweep sweep = job.endAttempt(isFollowedByAnother);
        tell(new JobProcesses.Sweep(sweep.cutShort() == 0 ? 0 : sweep.ended(), sweep.cutShort(), sweep.survivors()));
        return sweep.survivors().isEmpty();
    }

    void nameTheRest(JobProcesses job) {
        List<Leftover> left = job.leftRunning();
        if (!left.isEmpty()) {
            console.say("left running: " + name(left, MOST_LEFT_NAMED) + ".");
        }
    }

    private boolean closeIfIdle() {
        return agentLoop == null || agentLoop.closeIfIdle();
    }

    private void tellOfWait(JobProcesses.Wait wait, List<Leftover> processes) {
        String them = name(processes, MOST_AWAITED_NAMED);
        console.say(
                switch (wait) {
                    case WORK ->
                        "the command has ended, but its job runs on, so Muster stays with " + them + ". Ctrl-C "
                                + (settings.keepLeftovers() ? "leaves the job without its store." : "ends the job.");
                    case INIT ->
                        "the command has ended. Waiting up to "
                                + Phrases.duration(JobProcesses.LONGEST_START.toMillis()) + " to see whether " + them
                                + " will become a rank. Ctrl-C ends the wait.";
                    case END ->
                        "waiting up to " + Phrases.duration(settings.killAfter().toMillis()) + " (--kill-after) for "
                                + them + " to end. Ctrl-C kills " + (processes.size() == 1 ? "it" : "them") + " now.";
                });
    }

    private void tell(JobProcesses.Sweep sweep) {
        if (sweep.ended() > 0) {
            console.say("ended " + sweep.ended() + " leftover process" + (sweep.ended() == 1 ? "" : "es")
                    + " of the job."
                    + (sweep.cutShort() == 0 ? "" : " Time ran out for " + sweep.cutShort() + ", which got SIGKILL."));
        }
        if (!sweep.survivors().isEmpty()) {
            console.say("could not end the leftovers with these pids: "
                    + sweep.survivors().stream().limit(MOST_LEFT_NAMED).toList());
        }
    }

    private static String name(List<Leftover> processes, int most) {
        return processes.stream()
                        .limit(most)
                        .map(process -> "pid " + process.pid() + " (" + process.command() + ")")
                        .collect(Collectors.joining(", "))
                + (processes.size() > most ? " and " + (processes.size() - most) + " more" : "");
    }
}
