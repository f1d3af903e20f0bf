package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;
import static dev.muster.internal.explain.diagnosis.Phrases.count;
import static dev.muster.internal.explain.diagnosis.Phrases.verb;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.core.store.StoreView.Wait;
import dev.muster.internal.core.store.StoreView.WaitKind;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.core.torch.LauncherKeys;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Finding.Place;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Explains the long waits of one run, or of the connections that are in none. */
final class WaitDiagnosis {
    static final int MOST_GROUPS = 8;

    static final String FIND_THE_ABSENT = "Check that every worker was started and is alive, and that all have"
            + " the same MASTER_ADDR, MASTER_PORT and WORLD_SIZE. On a missing worker's host, `muster check` tests the"
            + " way to this store.";

    private final String store;
    private final StoreView view;
    private final @Nullable Run run;
    private final List<Connection> connections;

    WaitDiagnosis(String store, StoreView view, Run run) {
        this(store, view, run, run.members());
    }

    private WaitDiagnosis(String store, StoreView view, @Nullable Run run, List<Connection> connections) {
        this.store = store;
        this.view = view;
        this.run = run;
        this.connections = connections;
    }

    /** The findings of launchers, and of the other connections that are in no run. */
    static List<Finding> outsideRuns(
            String store, StoreView view, List<NodeDiagnosis> launches, long stallAfterMillis) {
        Set<Worker> agents = launches.stream().flatMap(NodeDiagnosis::waiters).collect(Collectors.toSet());
        List<Connection> rest = view.others().stream()
                .filter(other -> !agents.contains(other.worker()))
                .toList();
        List<Finding> findings = new ArrayList<>(SplitLaunches.within(launches, stallAfterMillis));
        findings.addAll(new WaitDiagnosis(store, view, null, rest).findings(stallAfterMillis));
        return findings;
    }

    List<Finding> findings(long stallAfterMillis) {
        long latestStart = view.atMillis() - stallAfterMillis;
        // A stale worker's wait is part of its being stale.
        List<Connection> waiting = connections.stream()
                .filter(connection -> connection.waiting() != null && connection.standing() != Standing.STALE)
                .filter(connection -> !hasFinishedFirst(connection))
                .toList();
        if (waiting.stream()
                .allMatch(one -> one.waiting() == null || one.waiting().sinceMillis() > latestStart)) {
            return List.of();
        }
        List<WaitGroup> stalled = new ArrayList<>(WaitGroup.byCause(waiting));
        stalled.removeIf(group -> group.oldest().sinceMillis() > latestStart);
        List<Finding> findings = new ArrayList<>();
        if (run != null) {
            CrossedWaits crossed = new CrossedWaits(store, view, run);
            Finding deadlock = crossed.deadlock(latestStart);
            if (deadlock != null) {
                return List.of(deadlock);
            }
            List<WaitGroup> halves = CrossedWaits.halvesAmong(stalled);
            if (stalled.removeAll(halves)) {
                findings.add(crossed.differentNames(halves));
            }
        }
        stalled.stream().limit(MOST_GROUPS).map(this::explain).forEach(findings::add);
        if (stalled.size() > MOST_GROUPS) {
            findings.add(theRest(stalled.subList(MOST_GROUPS, stalled.size())));
        }
        return findings;
    }

    /**
     * Whether this is a launcher that waits at torchrun's exit barrier under {@code muster run}. That is no stall:
     * other nodes may rightly take long, as when rank 0 saves the model, and a failure would have been reported.
     */
    private boolean hasFinishedFirst(Connection connection) {
        Wait wait = connection.waiting();
        return view.declared() && wait != null && LauncherKeys.isExitBarrier(wait.key());
    }

    private Finding explain(WaitGroup waits) {
        if (view.declared() && waits.kind() == WaitKind.GLOO_ADDRESS && waits.subgroup() == null) {
            // Every rank has joined this run, so none is missing.
            return stalledWait(waits);
        }
        return switch (waits.kind()) {
            case GLOO_ADDRESS -> waits.subgroup() == null ? missingAddresses(waits) : missingFromSubgroup(waits);
            case NCCL_ID -> missingId(waits);
            case WORKER_COUNT -> missingRanks(waits, uncountedRanks(waits), "for the rest to connect");
            case INIT_BARRIER ->
                absentCount(waits) > 0
                        ? missingRanks(waits, Ranks.NONE, "at PyTorch's init barrier")
                        : stalledBarrier(waits);
            case OTHER -> stalledWait(waits);
        };
    }

    /** A gloo rank waits for one peer at a time, so the gaps among the ranks that came tell more than the waits. */
    private Finding missingAddresses(WaitGroup waits) {
        Ranks missing = waits.awaitedRanks();
        if (isOpenDefaultGroup(waits) && waits.workers().stream().allMatch(worker -> worker.rank() != null)) {
            Ranks gaps = gapsAmong(knownRanks(), missing.highest());
            // A held wait names whichever key it asked for, even one that is there.
            missing = gaps.isEmpty() && !waits.oldest().held() ? missing : gaps;
        }
        return missingRanks(waits, missing, "for the group to fill");
    }

    /** The worker that counts the others is rank 0, and it counts on only while a rank is missing. */
    private Ranks uncountedRanks(WaitGroup waits) {
        long unranked =
                members().filter(member -> member.worker().rank() == null).count();
        if (!isOpenDefaultGroup(waits) || unranked != 1 || waits.awaitedRanks().isEmpty()) {
            return Ranks.NONE;
        }
        Ranks present = Ranks.of(
                IntStream.concat(IntStream.of(0), IntStream.of(knownRanks().first(Integer.MAX_VALUE))));
        Ranks gaps = gapsAmong(present, 0);
        return gaps.isEmpty() && view.worldSize() == null ? gapsAmong(present, present.highest() + 1) : gaps;
    }

    private Ranks gapsAmong(Ranks present, int awaited) {
        Integer worldSize = view.worldSize();
        return present.gapsUpTo(Math.max(Math.max(present.highest(), awaited), worldSize == null ? 0 : worldSize - 1));
    }

    private Finding missingRanks(WaitGroup waits, Ranks missing, String otherwiseWhere) {
        String headCount = headCount(waits);
        String message;
        String advice = FIND_THE_ABSENT;
        if (missing.isEmpty()) {
            long arrived = arrivedCount();
            String soFar = " So far " + count(arrived, "worker") + verb(arrived, " has", " have") + " come.";
            message = haveWaited(waits) + " " + otherwiseWhere + "." + (headCount.isEmpty() ? soFar : headCount);
        } else {
            long count = missing.count();
            message = capitalised(missing.toString()) + verb(count, " has", " have") + " not joined. "
                    + haveWaited(waits) + verb(count, " for it.", " for them.") + headCount;
            advice += view.worldSize() == null ? " Higher ranks may be missing too: --world-size would tell." : "";
        }
        if (run == null && waits.kind() == WaitKind.WORKER_COUNT) {
            advice +=
                    " If the one that waits is torchrun, it is node rank 0 and counts nodes: start the other node ranks.";
        } else if (run != null && run.ending() != null) {
            advice = "This run closed because " + run.ending().reason().description()
                    + ", so a worker that starts now joins the next one. Restart the job.";
        }
        return finding(Kind.MISSING_RANK, waits, message, advice, missing);
    }

    private Finding missingFromSubgroup(WaitGroup waits) {
        Ranks missing = waits.awaitedRanks();
        String message = "Subgroup \"" + waits.subgroup() + "\" lacks its " + missing + ", counted within it. "
                + haveWaited(waits) + verb(missing.count(), " for that rank.", " for those ranks.") + notWaiting();
        String advice = CrossedWaits.isHashed(waits)
                ? "Check that each of its ranks has reached this call. " + CrossedWaits.WHY_NAMES_DIFFER
                : "Every rank must call new_group for every group, in the same order, even for groups that it is not in.";
        return finding(Kind.MISSING_RANK, waits, message, advice, missing);
    }

    private Finding missingId(WaitGroup waits) {
        if (waits.oldest().held() && absentCount(waits) > 0) {
            return missingRanks(waits, Ranks.NONE, "for the group to fill");
        }
        String subgroup = waits.subgroup() == null ? "" : " of subgroup \"" + waits.subgroup() + "\"";
        String message = haveWaited(waits) + " for an NCCL id" + subgroup + " that nobody has published, "
                + keyOf(waits) + "." + headCount(waits) + notWaiting();
        String advice = "The lowest rank of the group, or of a send/recv pair, publishes the id at its first"
                + " collective. Check that it is alive and has got that far: it may be loading data, or in another"
                + " collective." + (CrossedWaits.isHashed(waits) ? " " + CrossedWaits.WHY_NAMES_DIFFER : "");
        return finding(Kind.MISSING_RANK, waits, message, advice, waits.awaitedRanks());
    }

    private Finding stalledBarrier(WaitGroup waits) {
        String message = haveWaited(waits) + " at PyTorch's init barrier, \""
                + Text.key(waits.oldest().key()) + "\"." + notWaiting();
        String advice = "The barrier opens once every rank has made the same call of init_process_group or new_group."
                + " Check that all were started, and that all make those calls in the same order.";
        return finding(Kind.STALLED_WAIT, waits, message, advice, Ranks.of(waits.workers()));
    }

    private Finding stalledWait(WaitGroup waits) {
        String what = waits.distinctKeys() == 1
                ? keyOf(waits) + "."
                : count(waits.distinctKeys(), "key") + ". " + CrossedWaits.whoWaitsForWhat(waits.byKey());
        String message = haveWaited(waits) + " for " + what + notWaiting();
        String advice = "Find the process that should set this key, or arrive at this barrier, and see what it is"
                + " doing with `py-spy dump --pid PID`. If such waits are normal for the job, raise --stall-after.";
        return finding(Kind.STALLED_WAIT, waits, message, advice, Ranks.of(waits.workers()));
    }

    private Finding theRest(List<WaitGroup> groups) {
        List<Worker> workers =
                groups.stream().flatMap(group -> group.workers().stream()).toList();
        Wait oldest = groups.get(0).oldest();
        int keys = groups.stream().mapToInt(WaitGroup::distinctKeys).sum();
        String message = haveWaited(workers, oldest) + " for " + count(keys, "further key") + ", such as \""
                + Text.key(oldest.key()) + "\".";
        String advice = "`muster status --json` lists each worker's wait.";
        return new Finding(
                Kind.STALLED_WAIT,
                place(null),
                "rest",
                message,
                advice,
                Ranks.of(workers),
                workers,
                oldest.sinceMillis());
    }

    /** Whoever holds the others up is among those who do not wait. */
    private String notWaiting() {
        if (run == null) {
            return "";
        }
        // A process may wait on one of its clones.
        Set<Object> waiters = connections.stream()
                .filter(one -> one.waiting() != null)
                .map(WaitDiagnosis::processOf)
                .collect(Collectors.toSet());
        List<Worker> busy = members()
                .filter(member -> member.standing() != Standing.MOVED_ON && !waiters.contains(processOf(member)))
                .map(Connection::worker)
                .toList();
        return busy.isEmpty() ? "" : " Connected but not waiting: " + Phrases.suspects(busy) + ".";
    }

    private static Object processOf(Connection connection) {
        Worker worker = connection.worker();
        return worker.pid() == null ? worker : new Worker(worker.address(), 0, worker.pid(), worker.rank());
    }

    private String headCount(WaitGroup waits) {
        long absent = absentCount(waits);
        return absent <= 0
                ? ""
                : " Of " + view.worldSize() + " workers, " + absent + verb(absent, " has", " have") + " not come.";
    }

    private long absentCount(WaitGroup waits) {
        Integer worldSize = view.worldSize();
        boolean countsTheWorld = run == null ? waits.kind() == WaitKind.WORKER_COUNT : isOpenDefaultGroup(waits);
        return worldSize == null || !countsTheWorld ? 0 : worldSize - arrivedCount();
    }

    private long arrivedCount() {
        return members().count();
    }

    /** Until a first formation key gives their run its number, workers look like any client. */
    private Stream<Connection> members() {
        Role role = run == null ? Role.CLIENT : Role.MEMBER;
        return connections.stream().filter(one -> one.role() == role);
    }

    private Ranks knownRanks() {
        return Ranks.of(connections.stream().map(Connection::worker).toList());
    }

    private boolean isOpenDefaultGroup(WaitGroup waits) {
        return run != null && run.ending() == null && run.prefix().isEmpty() && waits.subgroup() == null;
    }

    private String haveWaited(WaitGroup waits) {
        return haveWaited(waits.workers(), waits.oldest());
    }

    private String haveWaited(List<Worker> workers, Wait oldest) {
        return capitalised(Phrases.workers(workers))
                + verb(workers.size(), " has waited ", " have waited up to ")
                + Phrases.duration(view.atMillis() - oldest.sinceMillis());
    }

    private static String keyOf(WaitGroup waits) {
        String key = "the key \"" + Text.key(waits.oldest().key()) + "\"";
        return waits.distinctKeys() == 1 ? key : key + " and " + (waits.distinctKeys() - 1) + " like it";
    }

    private Finding finding(Kind kind, WaitGroup waits, String message, String advice, Ranks ranks) {
        // Waiters' ranks are those of the default group, so only a missing rank is placed in a subgroup.
        Place place = place(kind == Kind.MISSING_RANK ? waits.subgroup() : null);
        return new Finding(
                kind,
                place,
                waits.topic(),
                message,
                advice,
                ranks,
                waits.workers(),
                waits.oldest().sinceMillis());
    }

    private Place place(@Nullable String group) {
        return new Place(store, run == null ? null : run.number(), group);
    }
}
