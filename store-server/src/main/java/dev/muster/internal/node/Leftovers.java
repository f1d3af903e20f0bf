package dev.muster.internal.node;

import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.node.common.AgentSettings;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.process.Job;
import dev.muster.internal.node.process.Leftover;
import dev.muster.internal.node.process.Ranks;
import dev.muster.internal.node.process.Supervisor;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Decides what becomes of the processes that outlive the command, and tells the user. */
final class Leftovers implements Ranks {
    private static final int MOST_AWAITED_NAMED = 3;
    private static final int MOST_LEFT_NAMED = 10;

    private final AgentSettings settings;
    private final @Nullable Switchboard switchboard;
    private final Console console;

    /** @param switchboard null if the hook is off */
    Leftovers(AgentSettings settings, @Nullable Switchboard switchboard, Console console) {
        this.settings = settings;
        this.switchboard = switchboard;
        this.console = console;
    }

    Job.Terms terms() {
        return new Job.Terms(settings.killAfter(), this, this::tellOfWait);
    }

    @Override
    public List<Long> pids() {
        return switchboard == null ? List.of() : switchboard.ranks();
    }

    @Override
    public boolean waitsForLostPeer(long pid) {
        return switchboard != null && switchboard.waitsForLostPeer(pid);
    }

    /** Stays with the job or ends it, and names what is left. */
    void seeOut(Job job, Supervisor.Exit exit) {
        // With the hook off, the job needs nothing of the agent.
        boolean isUndisturbed = job.mayOutlive(exit) && (switchboard == null || job.stay(this::closeIfIdle));
        if (switchboard != null) {
            switchboard.commandEnded();
        }
        if (!settings.keepLeftovers()) {
            tell(isUndisturbed ? job.endOrphanedLoaders() : job.end(this::closeIfIdle));
        }
        List<Leftover> left = job.leftRunning();
        if (!left.isEmpty()) {
            console.say("left running: " + name(left, MOST_LEFT_NAMED) + ".");
        }
    }

    private boolean closeIfIdle() {
        return switchboard == null || switchboard.closeIfIdle();
    }

    private void tellOfWait(Job.Wait wait, List<Leftover> processes) {
        String them = name(processes, MOST_AWAITED_NAMED);
        console.say(
                switch (wait) {
                    case WORK ->
                        "the command has ended, but its job runs on, so Muster stays with " + them + ". Ctrl-C "
                                + (settings.keepLeftovers() ? "leaves the job without its store." : "ends the job.");
                    case INIT ->
                        "the command has ended. Waiting up to " + Phrases.duration(Job.LONGEST_START.toMillis())
                                + " to see whether " + them + " will become a rank. Ctrl-C ends the wait.";
                    case END ->
                        "waiting up to " + Phrases.duration(settings.killAfter().toMillis()) + " (--kill-after) for "
                                + them + " to end. Ctrl-C kills " + (processes.size() == 1 ? "it" : "them") + " now.";
                });
    }

    private void tell(Job.Sweep sweep) {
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
