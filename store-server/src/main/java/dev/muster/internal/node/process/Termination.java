package dev.muster.internal.node.process;

import dev.muster.internal.node.process.JobProcess.Role;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** Ends members of the job: one TERM each, in turn, and KILL for those that outlast their time. */
final class Termination {
    /** For a process that is stopped, stuck or idle, and so is not saving anything. */
    private static final long SHORT_GRACE_MILLIS = 3000;
    /** The same where every moment is lost from the job. A rank's next sample comes within it. */
    private static final long BRISK_GRACE_MILLIS = 500;
    /** A killed process takes a while to give back much memory, or a GPU. */
    private static final long KILL_PATIENCE_MILLIS = 10_000;

    private static final long QUIET_MILLIS = 1000;
    private static final long FIRST_POLL_MILLIS = 20;
    private static final long POLL_MILLIS = 100;

    /** One process's way out. Times add up pauses, so that time which this process spends suspended does not count. */
    private static final class Progress {
        long askedMillis;
        long uselessMillis;
        long killedMillis;
        long cpuTicks;
        boolean isKilled;
        boolean isOutOfReach;
    }

    private final KnownProcesses knownProcesses;
    private final JobProcesses.Terms terms;
    private final BooleanSupplier hurry;
    private final JobProcesses.Pace pace;
    private final Map<String, Progress> progress = new HashMap<>();
    private final Set<Long> survivors = new HashSet<>();
    private final long beganNanos = System.nanoTime();
    private int ended;
    private int cutShort;

    Termination(
            KnownProcesses knownProcesses, JobProcesses.Terms terms, BooleanSupplier hurry, JobProcesses.Pace pace) {
        this.pace = pace;
        this.knownProcesses = knownProcesses;
        this.terms = terms;
        this.hurry = hurry;
    }

    /** @param remaining asked again and again, as they may fork */
    JobProcesses.Sweep run(Supplier<List<JobProcess>> remaining) {
        boolean hasTold = false;
        long pause = 0;
        long sinceOverdue = 0;
        long lookedNanos = System.nanoTime();
        for (List<JobProcess> left = within(remaining); !left.isEmpty(); left = within(remaining)) {
            long elapsed = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - beganNanos);
            boolean isOverdue = elapsed >= terms.killAfter().toMillis() || hurry.getAsBoolean();
            sinceOverdue += isOverdue ? pause : 0;
            if (sinceOverdue > SHORT_GRACE_MILLIS + 2 * KILL_PATIENCE_MILLIS) {
                // Something that is not the job's keeps starting members.
                left.forEach(member -> survivors.add(member.process().pid()));
                break;
            }
            int turn =
                    left.stream().mapToInt(member -> member.role().turn()).min().orElseThrow();
            List<JobProcess> due = left.stream()
                    .filter(member -> member.role().turn() == turn || member.role() == Role.ORPHANED_LOADER)
                    .toList();
            for (JobProcess member : due) {
                advance(member, pause, isOverdue);
            }
            if (!hasTold && !isOverdue && elapsed >= QUIET_MILLIS) {
                hasTold = true;
                terms.onWait()
                        .accept(
                                JobProcesses.Wait.END,
                                due.stream()
                                        .map(member -> Leftover.of(member.process()))
                                        .toList());
            }
            pause = elapsed < QUIET_MILLIS ? FIRST_POLL_MILLIS : POLL_MILLIS;
            long lookNanos = System.nanoTime() - lookedNanos;
            Pause.millis(pause);
            lookedNanos = System.nanoTime();
            // On a crowded node a look takes far longer than the pause.
            pause += Math.min(POLL_MILLIS, TimeUnit.NANOSECONDS.toMillis(lookNanos));
        }
        return new JobProcesses.Sweep(
                ended, cutShort, survivors.stream().sorted().toList());
    }

    /** Those that can still be ended. */
    private List<JobProcess> within(Supplier<List<JobProcess>> remaining) {
        List<JobProcess> all = remaining.get();
        Set<String> identities = new HashSet<>();
        all.forEach(member -> identities.add(member.process().identity()));
        int before = progress.size();
        progress.keySet().retainAll(identities);
        ended += before - progress.size();
        survivors.clear();
        for (JobProcess member : all) {
            Progress its = progress.get(member.process().identity());
            if (its != null && (its.isOutOfReach || its.killedMillis > KILL_PATIENCE_MILLIS)) {
                survivors.add(member.process().pid());
            }
        }
        return all.stream()
                .filter(member -> !survivors.contains(member.process().pid()))
                .toList();
    }

    private void advance(JobProcess member, long millis, boolean isOverdue) {
        Proc process = member.process();
        Progress its = progress.get(process.identity());
        if (its == null) {
            its = new Progress();
            progress.put(process.identity(), its);
            its.isOutOfReach = !ask(member);
        } else if (its.isKilled) {
            its.killedMillis += millis;
        } else {
            its.askedMillis += millis;
            its.uselessMillis = isUseless(member, its) ? its.uselessMillis + millis : 0;
            boolean isLate = isOverdue && (member.role().isRankOrLauncher() || its.askedMillis >= SHORT_GRACE_MILLIS);
            if (isLate || its.uselessMillis >= (isBrisk() ? BRISK_GRACE_MILLIS : SHORT_GRACE_MILLIS)) {
                its.isKilled = true;
                its.isOutOfReach = !process.signal(Signals.KILL);
                cutShort += isLate && member.role().isRankOrLauncher() ? 1 : 0;
            }
        }
        its.cpuTicks = process.cpuTicks();
    }

    /**
     * Sends TERM, unless the process has been or will be told by someone else: a second signal could interrupt the
     * checkpoint that the first one began. Returns false if the signal is not permitted.
     */
    private boolean ask(JobProcess member) {
        if (isBrisk() && member.process().state() == Proc.State.STOPPED) {
            return member.process().signal(Signals.KILL);
        }
        boolean isToldByOthers = knownProcesses.noteAsked(member.process()) || member.torchrun() != null;
        return (isToldByOthers && member.role() != Role.ORPHANED_LOADER)
                || member.process().signal(Signals.TERM);
    }

    private boolean isUseless(JobProcess member, Progress its) {
        Proc process = member.process();
        return process.state() == Proc.State.STOPPED
                || switch (member.role()) {
                    case RANK ->
                        terms.ranks().waitsForLostPeer(process.pid())
                                || (isBrisk() && terms.ranks().isStuck(process.pid()));
                    case TORCHRUN, LAUNCHER -> false;
                    case ORPHANED_LOADER -> true;
                    // A fork inherits its rank's TERM handler and may survive with nothing to do, so go by its CPU
                    // use.
                    case HELPER, BYSTANDER -> process.state() != Proc.State.BUSY && process.cpuTicks() == its.cpuTicks;
                };
    }

    private boolean isBrisk() {
        return pace == JobProcesses.Pace.BRISK;
    }
}
