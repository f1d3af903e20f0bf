package dev.muster.internal.node.process;

import dev.muster.internal.node.process.JobProcess.Role;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Those of the command's processes that would hold a GPU or a port: ranks, launchers, and their loaders and other
 * children of multiprocessing. No other process is signalled, unless a whole attempt is ended.
 */
public final class JobProcesses {
    /** The longest wait for a Python that seems to be on its way to an init. */
    public static final Duration LONGEST_START = Duration.ofMinutes(1);

    /** For helpers that end just after their parent, and for a signal that goes from pid to pid to reach them all. */
    private static final long SETTLE_MILLIS = 200;

    private static final long POLL_MILLIS = 50;
    private static final int MOST_ROUNDS = 64;
    private static final Duration QUIET = Duration.ofSeconds(1);
    private static final Duration SHORTEST_MEMORY = Duration.ofMinutes(5);

    /** What the agent may wait for, once its command has ended. */
    public enum Wait {
        /** Ranks and launchers that work on. */
        WORK,
        /** Pythons that may be about to become ranks. */
        INIT,
        /** Members that have been told to end. */
        END
    }

    /** How soon a process that is not saving anything is killed. */
    public enum Pace {
        PATIENT,
        /** For a job that is waiting to start again. */
        BRISK
    }

    /**
     * How the job is to be ended.
     *
     * @param onWait told of each wait that lasts long enough to be noticed
     */
    public record Terms(Duration killAfter, RankReports ranks, BiConsumer<Wait, List<Leftover>> onWait) {}

    /**
     * What came of ending processes.
     *
     * @param cutShort how many ranks and launchers were killed because their time was up
     * @param survivors those that may not be signalled, or that outlasted KILL
     */
    public record Sweep(int ended, int cutShort, List<Long> survivors) {
        Sweep then(Sweep next) {
            return new Sweep(ended + next.ended, cutShort + next.cutShort, next.survivors);
        }
    }

    private final Children children;
    private final KnownProcesses knownProcesses;
    private final SignalRelay relay;
    private final SignalDelivery delivery;
    private final Terms terms;
    private volatile Set<Long> knownRanks = Set.of();

    JobProcesses(
            Children children, KnownProcesses knownProcesses, SignalRelay relay, SignalDelivery delivery, Terms terms) {
        this.children = children;
        this.knownProcesses = knownProcesses;
        this.relay = relay;
        this.delivery = delivery;
        this.terms = terms;
    }

    /** Whether it should outlive a command that ended like this: by a success, or by a hang-up under nohup. */
    public boolean mayOutlive(Supervisor.Exit exit) {
        relay.catchUp();
        if (relay.wasAskedToEndWithin(memory())) {
            return false;
        }
        return exit.status() == 0
                || (exit.status() == 128 + Signals.HUP
                        && ranksAndLaunchers(census()).stream().anyMatch(process -> process.ignores(Signals.HUP)));
    }

    /**
     * Waits until no rank or launcher lives or seems about to, and passes signals on to them meanwhile.
     *
     * @param close refuses further ranks and returns true, unless one has just come
     * @return false if INT or TERM came first
     */
    public boolean stay(BooleanSupplier close) {
        BooleanSupplier isInterrupted = () -> relay.wasAskedToEndWithin(memory());
        long began = System.nanoTime();
        boolean hasTold = false;
        delivery.setJobRunningOn(true);
        try {
            while (!isInterrupted.getAsBoolean()) {
                List<Proc> running = awaitRankOrLauncher(process -> true, isInterrupted);
                if (running.isEmpty() && !isInterrupted.getAsBoolean() && isOver(close)) {
                    return true;
                }
                // This may last for days, so it reads all of /proc only when one of them has ended.
                do {
                    if (!hasTold && !running.isEmpty() && System.nanoTime() - began > QUIET.toNanos()) {
                        hasTold = true;
                        tell(Wait.WORK, running);
                    }
                    Pause.millis(SETTLE_MILLIS);
                    learnRanks();
                } while (!running.isEmpty()
                        && running.stream()
                                .allMatch(
                                        process -> knownProcesses.isMember(process) && Proc.isAlive(process.identity()))
                        && !isInterrupted.getAsBoolean());
            }
            return false;
        } finally {
            delivery.setJobRunningOn(false);
        }
    }

    /** Ends every member, and those that were on their way to becoming one. Takes what {@link #stay} takes. */
    public Sweep end(BooleanSupplier close) {
        settle();
        relay.catchUp();
        knownProcesses.forgetAskedBefore(memory());
        BooleanSupplier hurry = nextInterrupt();
        ProcessCensus first = census();
        first.members().stream()
                .map(JobProcess::process)
                .filter(knownProcesses::hasOutlivedItsWrapper)
                .forEach(knownProcesses::noteAsked);
        // Wait only for the Pythons alive now and their children, as a background loop could start new ones for ever.
        Set<Long> pythons = first.others().stream()
                .filter(ProcessTraits::isPython)
                .map(Proc::pid)
                .collect(Collectors.toSet());
        Sweep sweep = end(member -> true, hurry);
        Predicate<Proc> isCandidate = process -> pythons.contains(process.pid()) || pythons.contains(process.parent());
        for (int round = 0; round < MOST_ROUNDS && sweep.survivors().isEmpty(); round++) {
            if (awaitRankOrLauncher(isCandidate, hurry).isEmpty() && isOver(close)) {
                break;
            }
            sweep = sweep.then(end(member -> true, hurry));
        }
        return sweep;
    }

    /** Ends data loaders whose rank has gone. They do no work, but may still hold that rank's GPU memory. */
    public Sweep endOrphanedLoaders() {
        return end(member -> member.role() == Role.ORPHANED_LOADER, nextInterrupt());
    }

    /** The command's processes that still run, parents first. */
    public List<Leftover> leftRunning() {
        settle();
        return children.ofCommand().stream()
                .filter(process -> !process.dead())
                .map(Leftover::of)
                .toList();
    }

    void add(long pid) {
        children.ancestry(pid).stream().limit(1).forEach(knownProcesses::add);
    }

    void review(long pid) {
        Proc process = Proc.of(pid);
        if (process != null) {
            knownProcesses.review(process);
        }
    }

    void learnRanks() {
        Set<Long> ranks = Set.copyOf(terms.ranks().pids());
        Set<Long> known = knownRanks;
        ranks.stream()
                .filter(pid -> !known.contains(pid))
                .flatMap(pid -> children.ancestry(pid).stream().limit(1))
                .forEach(knownProcesses::addRank);
        knownRanks = ranks;
    }

    boolean wasWarned() {
        return relay.wasWarnedWithin(memory());
    }

    /**
     * Ends the command and its job, and waits until they have gone.
     *
     * @param isFollowedByAnother if so, all else that it has started is ended too, but for what has detached itself
     */
    public Sweep endAttempt(boolean isFollowedByAnother) {
        relay.catchUp();
        knownProcesses.forgetAskedBefore(memory());
        // A script must not go on to its next line when its ranks end.
        census().wrappers().stream()
                .filter(wrapper -> !knownProcesses.noteAsked(wrapper))
                .forEach(wrapper -> wrapper.signal(Signals.TERM));
        return new Termination(knownProcesses, terms, nextInterrupt(), Pace.BRISK).run(() -> {
            ProcessCensus census = census();
            return Stream.concat(
                            census.members().stream(),
                            census.others().stream()
                                    .filter(other -> knownProcesses.isCommand(other)
                                            || (isFollowedByAnother && !census.isDetached(other)))
                                    .map(other -> new JobProcess(other, Role.BYSTANDER, null)))
                    .toList();
        });
    }

    /**
     * Ends the ranks of a run that has hung. Those that only waited go last: their launcher would answer their end with a
     * second signal to a rank that saves. Any that has a handler is stopped meanwhile, as it might exit with 0.
     */
    public void endHung(Collection<Long> pids, Collection<Long> waiting) {
        waiting.stream()
                .flatMap(pid -> children.ancestry(pid).stream().limit(1))
                .filter(rank -> rank.catches(Signals.TERM))
                .forEach(rank -> rank.signal(Signals.STOP));
        endRanks(pids.stream().filter(pid -> !waiting.contains(pid)).toList(), Pace.BRISK);
        endRanks(waiting, Pace.BRISK);
    }

    /**
     * Ends these ranks, and then their loaders and the like, and waits for that. Their launcher is left alone, as it may
     * restart them.
     */
    public void endRanks(Collection<Long> pids, Pace pace) {
        knownProcesses.forgetAskedBefore(memory());
        pids.stream().flatMap(pid -> children.ancestry(pid).stream().limit(1)).forEach(knownProcesses::addRank);
        Set<String> chosen = pids.stream()
                .flatMap(pid -> children.ancestry(pid).stream().limit(1))
                .map(Proc::identity)
                .collect(Collectors.toCollection(HashSet::new));
        new Termination(knownProcesses, terms, nextInterrupt(), pace).run(() -> {
            List<JobProcess> found = new ArrayList<>();
            Set<Long> parents = new HashSet<>();
            for (JobProcess member : census().members()) {
                Proc process = member.process();
                if (chosen.contains(process.identity())
                        || (!member.role().isRankOrLauncher() && parents.contains(process.parent()))) {
                    parents.add(process.pid());
                    Proc torchrun = member.torchrun();
                    boolean isPassedOn = torchrun != null && knownProcesses.wasAsked(torchrun);
                    found.add(new JobProcess(process, member.role(), isPassedOn ? torchrun : null));
                }
            }
            chosen.clear();
            found.forEach(member -> chosen.add(member.process().identity()));
            return found;
        });
    }

    private Sweep end(Predicate<JobProcess> chosen, BooleanSupplier hurry) {
        return new Termination(knownProcesses, terms, hurry, Pace.PATIENT)
                .run(() -> census().members().stream().filter(chosen).toList());
    }

    /** Returns the live ranks and launchers. If there are none, it waits while a candidate process may become one. */
    private List<Proc> awaitRankOrLauncher(Predicate<Proc> isCandidate, BooleanSupplier giveUp) {
        LateStarters latecomers = new LateStarters(expected -> tell(Wait.INIT, expected));
        while (true) {
            ProcessCensus census = census();
            List<Proc> running = ranksAndLaunchers(census);
            if (!running.isEmpty()
                    || giveUp.getAsBoolean()
                    || !latecomers.mayComeFrom(
                            census.all().stream().filter(isCandidate).toList())) {
                return running;
            }
            Pause.millis(POLL_MILLIS);
        }
    }

    /**
     * Refuses new ranks, and returns whether none is left. It looks again after closing, because a rank whose request
     * was already under way still gets in.
     */
    private boolean isOver(BooleanSupplier close) {
        if (!close.getAsBoolean()) {
            return false;
        }
        settle();
        return ranksAndLaunchers(census()).isEmpty();
    }

    private void tell(Wait wait, List<Proc> processes) {
        terms.onWait().accept(wait, processes.stream().map(Leftover::of).toList());
    }

    private ProcessCensus census() {
        learnRanks();
        return new ProcessCensus(knownProcesses, children.ofCommand());
    }

    private static List<Proc> ranksAndLaunchers(ProcessCensus census) {
        return census.members().stream()
                .filter(member -> member.role().isRankOrLauncher())
                .map(JobProcess::process)
                .toList();
    }

    private void settle() {
        for (long waited = 0; waited < SETTLE_MILLIS && !children.ofCommand().isEmpty(); waited += POLL_MILLIS) {
            Pause.millis(POLL_MILLIS);
        }
    }

    private BooleanSupplier nextInterrupt() {
        long before = relay.interrupts();
        return () -> relay.interrupts() > before;
    }

    /** How long after a signal a process may still be acting on it. */
    private Duration memory() {
        return terms.killAfter().compareTo(SHORTEST_MEMORY) > 0 ? terms.killAfter() : SHORTEST_MEMORY;
    }
}
