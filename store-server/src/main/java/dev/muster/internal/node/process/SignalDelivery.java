package dev.muster.internal.node.process;

import dev.muster.internal.node.process.JobProcess.Role;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Takes a signal to the command, or after its end to the job, unless they have had it. Notes who was told to end. */
final class SignalDelivery implements SignalRelay.Recipient {
    private final Children children;
    private final KnownProcesses knownProcesses;
    private final Guard guard;
    private final long group = Libc.getpgid(0);
    private volatile boolean isJobRunningOn;

    SignalDelivery(Children children, KnownProcesses knownProcesses, Guard guard) {
        this.children = children;
        this.knownProcesses = knownProcesses;
        this.guard = guard;
    }

    /** Otherwise a job whose command has gone is being ended, and {@link Termination} alone tells it so. */
    void setJobRunningOn(boolean isRunningOn) {
        isJobRunningOn = isRunningOn;
    }

    @Override
    public void receive(int signal, boolean wentToGroup) {
        boolean isStop = (Signals.STOPPING & Signals.setOf(signal)) != 0;
        boolean wentToAll = wentToGroup && guard.hasReceived(signal);
        Predicate<Proc> hasIt = process -> wentToAll || (wentToGroup && process.group() == group);
        Proc command = children.command();
        if (command != null && !hasIt.test(command)) {
            send(command, signal, isStop);
        }
        if (command != null && !isStop) {
            return;
        }
        ProcessCensus census = new ProcessCensus(knownProcesses, children.ofCommand());
        List<JobProcess> members = census.members();
        if (isStop) {
            // A Python may be about to become a rank.
            Stream.concat(
                            members.stream().map(JobProcess::process),
                            census.others().stream().filter(ProcessTraits::isPython))
                    .filter(process -> hasIt.test(process) && !process.ignores(signal))
                    .forEach(knownProcesses::noteAsked);
        }
        if (command == null && (isJobRunningOn || !isStop)) {
            members.stream()
                    .filter(member -> isAddressee(member, isStop) && !hasIt.test(member.process()))
                    .forEach(member -> send(member.process(), signal, isStop));
        }
        for (JobProcess member : members) {
            Proc torchrun = member.torchrun();
            if (isStop && torchrun != null && knownProcesses.wasAsked(torchrun) && torchrun.catches(signal)) {
                knownProcesses.noteAsked(member.process());
            }
        }
    }

    /** torchrun passes on the signals that stop a job, and would die of most others. */
    private static boolean isAddressee(JobProcess member, boolean isStop) {
        return member.role() == Role.RANK
                ? !isStop || member.torchrun() == null
                : isStop && member.role() == Role.TORCHRUN;
    }

    private void send(Proc process, int signal, boolean isStop) {
        if (isStop && !process.ignores(signal)) {
            knownProcesses.noteAsked(process);
        }
        process.signal(signal);
    }
}
