package dev.muster.internal.node.hook;

import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.link.AgentLink;
import dev.muster.internal.node.link.CommandReport;
import dev.muster.internal.node.link.Registration;
import dev.muster.internal.node.rendezvous.HookedProcess;
import dev.muster.internal.node.watch.Life;
import dev.muster.internal.node.watch.Lives;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Finds the command's ranks that cannot go on, because their run has hung or has lost a rank. The agent's loop owns it. */
public final class TrappedRanks {
    /** Long enough for a rank that gets an error from its peer's end to have had it. */
    private static final long BLOCKED_MILLIS = 1000;

    /** Longer than between two samples, so that a rank which goes from one collective to the next does not count. */
    private static final long STUCK_MILLIS = 400;

    /** A run in which this command has ranks. */
    public record RunId(AgentLink link, long number) {}

    /** Ranks to be ended, and those of them that were only waiting for the others. */
    public record Doomed(List<Long> pids, List<Long> waiting) {}

    private record Rank(HookedProcess process, Registration registration) {
        RunId run() {
            return new RunId(registration.link(), registration.run());
        }
    }

    private final Collection<HookedProcess> processes;
    private final Lives lives;
    private final CommandReport report;
    private final Consumer<List<Long>> markStopped;

    TrappedRanks(
            Collection<HookedProcess> processes, Lives lives, CommandReport report, Consumer<List<Long>> markStopped) {
        this.processes = processes;
        this.lives = lives;
        this.report = report;
        this.markStopped = markStopped;
    }

    /** For each run that its host can still see, the longest that a rank here has stood still. */
    public Map<RunId, Long> stillMillisByRun() {
        long now = Clock.steadyMillis();
        return ranks().filter(rank -> rank.registration.link().loss() == null)
                .collect(Collectors.toMap(Rank::run, rank -> rank.process.life().stillMillis(now), Math::max));
    }

    /** A cheap collective, or a step from one pause to the next, uses too little of a processor to show in /proc. */
    public long millisSinceAnyWentOn() {
        return lives.millisSinceAnyWentOn();
    }

    /** These do not stand idle, although their own threads may, as they write or their children compute. */
    public void noteWorking(Set<Long> pids) {
        pids.stream().flatMap(pid -> Stream.ofNullable(lives.find(pid))).forEach(Life::noteWork);
    }

    /** The ranks that wait for their peers. Under NCCL they spin meanwhile. */
    public Set<Long> waiting() {
        return ranks().filter(rank -> waits(rank, BLOCKED_MILLIS))
                .map(rank -> rank.process.pid())
                .collect(Collectors.toSet());
    }

    /** Takes the ranks out of a run that has hung. That tells its host where each was, before any signal disturbs them. */
    public Doomed abandon(RunId run) {
        // The history names the first to go, and that should not be one that only waited.
        List<Rank> hung = ranks().filter(rank -> rank.run().equals(run))
                .sorted(Comparator.comparing(rank -> waits(rank, 0)))
                .toList();
        List<Long> waiting = hung.stream()
                .filter(rank -> waits(rank, 0))
                .map(rank -> rank.process.pid())
                .toList();
        hung.forEach(rank -> rank.process.endForAHang(rank.registration));
        return new Doomed(doom(hung.stream().map(rank -> rank.process.life()).toList()), waiting);
    }

    /** Those that a run has waited for in vain. Beside other runs, as in a sweep, it is not known whose they are. */
    public List<Long> abandonLateRanks(long millis) {
        return ranks().findAny().isPresent() ? List.of() : doom(lives.lateRanks(millis));
    }

    /** Those that wait in a run which has lost a rank for good. Each is returned once. */
    public List<Long> abandonBlocked() {
        return doom(ranks().filter(rank ->
                        !rank.registration.hasOwnStore() && !rank.process.isStop("") && waits(rank, BLOCKED_MILLIS))
                .filter(rank -> {
                    RunResult run = report.run(rank.registration.link().job(), rank.registration.run());
                    return run != null && run.closed() && run.outcome() != RunResult.Outcome.COMPLETED;
                })
                .map(rank -> rank.process.life())
                .distinct()
                .toList());
    }

    /** Whether a process that has been told to end can do nothing about it. */
    public boolean isStuck(long pid) {
        Life life = lives.find(pid);
        return life != null && (life.isWhereItHung() || life.hasWaitedFor(STUCK_MILLIS, Clock.steadyMillis()));
    }

    private List<Long> doom(List<Life> doomed) {
        List<Long> pids = doomed.stream().map(Life::pid).toList();
        if (!pids.isEmpty()) {
            doomed.forEach(Life::markHung);
            markStopped.accept(pids);
        }
        return pids;
    }

    private static boolean waits(Rank rank, long millis) {
        return rank.process.life().hasWaitedFor(millis, Clock.steadyMillis());
    }

    private Stream<Rank> ranks() {
        return processes.stream()
                .filter(process -> !process.isGone())
                .flatMap(process ->
                        process.registrationsInRuns().stream().map(registration -> new Rank(process, registration)));
    }
}
