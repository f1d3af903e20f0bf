package dev.muster.internal.diagnosis;

import static dev.muster.internal.diagnosis.Phrases.capitalised;
import static dev.muster.internal.diagnosis.Phrases.count;
import static dev.muster.internal.diagnosis.Phrases.verb;

import dev.muster.internal.diagnosis.Finding.Kind;
import dev.muster.internal.diagnosis.Finding.Place;
import dev.muster.internal.runs.Snapshot;
import dev.muster.internal.runs.Snapshot.Connection;
import dev.muster.internal.runs.Snapshot.Role;
import dev.muster.internal.runs.Snapshot.Run;
import dev.muster.internal.runs.Snapshot.Standing;
import dev.muster.internal.runs.Snapshot.Wait;
import dev.muster.internal.runs.Snapshot.WaitKind;
import dev.muster.internal.runs.Worker;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Explains the long waits of one run, or of the connections that are in none. */
final class WaitDiagnosis {
    static final int MOST_GROUPS = 8;

    private static final String FIND_THE_ABSENT = "Check that every worker was started and is alive, and that all have"
            + " the same MASTER_ADDR, MASTER_PORT and WORLD_SIZE. `muster check` on a worker's host tests its way here.";

    private final String store;
    private final Snapshot snapshot;
    private final @Nullable Run run;
    private final List<Connection> connections;

    WaitDiagnosis(String store, Snapshot snapshot, @Nullable Run run) {
        this.store = store;
        this.snapshot = snapshot;
        this.run = run;
        this.connections = run == null ? snapshot.others() : run.members();
    }

    List<Finding> findings(long stallAfterMillis) {
        long latestStart = snapshot.atMillis() - stallAfterMillis;
        // A stale worker's wait is part of its being stale.
        List<Connection> waiting = connections.stream()
                .filter(connection -> connection.waiting() != null && connection.standing() != Standing.STALE)
                .toList();
        if (waiting.stream()
                .allMatch(one -> one.waiting() == null || one.waiting().sinceMillis() > latestStart)) {
            return List.of();
        }
        List<WaitGroup> stalled = WaitGroup.of(waiting).stream()
                .filter(group -> group.oldest().sinceMillis() <= latestStart)
                .toList();
        List<Finding> findings = new ArrayList<>();
        stalled.stream().limit(MOST_GROUPS).map(this::explain).forEach(findings::add);
        if (stalled.size() > MOST_GROUPS) {
            findings.add(theRest(stalled.subList(MOST_GROUPS, stalled.size())));
        }
        return findings;
    }

    private Finding explain(WaitGroup waits) {
        return switch (waits.oldest().kind()) {
            case GLOO_ADDRESS -> missingAddresses(waits);
            case NCCL_ID -> missingId(waits);
            case WORKER_COUNT -> missingWorkers(waits, "for the other workers to connect");
            case INIT_BARRIER ->
                absentCount(waits) > 0 ? missingWorkers(waits, "at PyTorch's init barrier") : stalledBarrier(waits);
            case OTHER -> stalledWait(waits);
        };
    }

    private Finding missingAddresses(WaitGroup waits) {
        Ranks missing = missingRanks(waits);
        if (missing.isEmpty()) {
            return missingWorkers(waits, "for the group to fill");
        }
        String group = groupOf(waits);
        long count = missing.count();
        String message = capitalised(missing.toString()) + (group == null ? "" : " of group " + group)
                + verb(count, " has", " have") + " not joined. "
                + haveWaited(waits) + verb(count, " for it.", " for them.") + headCount(waits);
        String advice = group == null
                ? FIND_THE_ABSENT
                : "Every rank must call new_group for every group, in the same order, even for groups that it is not"
                        + " in. The missing ranks are counted within this group.";
        return finding(Kind.MISSING_RANK, waits, message, advice, missing);
    }

    /** A gloo rank waits for one peer at a time, so the gaps among the ranks that came tell more than the waits. */
    private Ranks missingRanks(WaitGroup waits) {
        Ranks awaited = waits.awaitedRanks();
        boolean ranksAreKnown = waits.workers().stream().allMatch(worker -> worker.rank() != null);
        if (!isOpenDefaultGroup(waits) || !ranksAreKnown) {
            return awaited;
        }
        Ranks present = Ranks.of(connections.stream().map(Connection::worker).toList());
        Integer worldSize = snapshot.worldSize();
        int last = Math.max(Math.max(present.highest(), awaited.highest()), worldSize == null ? -1 : worldSize - 1);
        Ranks gaps = present.gapsUpTo(last);
        return gaps.isEmpty() && !waits.oldest().held() ? awaited : gaps;
    }

    private Finding missingId(WaitGroup waits) {
        if (waits.oldest().held() && absentCount(waits) > 0) {
            return missingWorkers(waits, "for the group to fill");
        }
        String group = groupOf(waits);
        String message = haveWaited(waits) + " for an NCCL id" + (group == null ? "" : " of group " + group)
                + " that nobody has published, " + keyOf(waits) + "." + headCount(waits);
        String advice =
                "The lowest rank of the group, or of a send/recv pair, publishes the id at its first collective."
                        + " Check that it is alive and has got that far: it may be loading data, or in another collective.";
        return finding(Kind.MISSING_RANK, waits, message, advice, waits.awaitedRanks());
    }

    private Finding missingWorkers(WaitGroup waits, String where) {
        String headCount = headCount(waits);
        if (headCount.isEmpty()) {
            headCount = " So far " + count(arrivedCount(), "worker") + verb(arrivedCount(), " has", " have") + " come.";
        }
        String message = haveWaited(waits) + " " + where + "." + headCount;
        return finding(Kind.MISSING_RANK, waits, message, FIND_THE_ABSENT, Ranks.NONE);
    }

    private Finding stalledBarrier(WaitGroup waits) {
        String message = haveWaited(waits) + " at PyTorch's init barrier, " + keyOf(waits) + ".";
        String advice =
                "The barrier opens when every rank has called init_process_group or new_group. " + FIND_THE_ABSENT;
        return finding(Kind.STALLED_WAIT, waits, message, advice, Ranks.of(waits.workers()));
    }

    private Finding stalledWait(WaitGroup waits) {
        String message = haveWaited(waits) + " for " + keyOf(waits) + ".";
        String advice = "Find the process that should set this key, or arrive at this barrier, and see what it is"
                + " doing, for example with `py-spy dump`. If such waits are normal for the job, raise --stall-after.";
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

    private String headCount(WaitGroup waits) {
        long absent = absentCount(waits);
        return absent <= 0
                ? ""
                : " Of " + snapshot.worldSize() + " workers, " + absent + verb(absent, " has", " have") + " not come.";
    }

    private long absentCount(WaitGroup waits) {
        Integer worldSize = snapshot.worldSize();
        boolean countsTheWorld =
                run == null ? waits.oldest().kind() == WaitKind.WORKER_COUNT : isOpenDefaultGroup(waits);
        return worldSize == null || !countsTheWorld ? 0 : worldSize - arrivedCount();
    }

    private long arrivedCount() {
        return connections.stream().filter(one -> one.role() == Role.MEMBER).count();
    }

    private boolean isOpenDefaultGroup(WaitGroup waits) {
        return run != null
                && run.ending() == null
                && run.prefix().isEmpty()
                && waits.oldest().group() == null;
    }

    private String haveWaited(WaitGroup waits) {
        return haveWaited(waits.workers(), waits.oldest());
    }

    private String haveWaited(List<Worker> workers, Wait oldest) {
        return capitalised(Phrases.workers(workers))
                + verb(workers.size(), " has waited ", " have waited up to ")
                + Phrases.duration(snapshot.atMillis() - oldest.sinceMillis());
    }

    private static String keyOf(WaitGroup waits) {
        String key = "the key \"" + Text.key(waits.oldest().key()) + "\"";
        return waits.distinctKeys() == 1 ? key : key + " and " + (waits.distinctKeys() - 1) + " like it";
    }

    private static @Nullable String groupOf(WaitGroup waits) {
        String group = waits.oldest().group();
        return group == null ? null : Text.key(group);
    }

    private Finding finding(Kind kind, WaitGroup waits, String message, String advice, Ranks ranks) {
        // Waiters' ranks are those of the default group, so only a missing rank is placed in a subgroup.
        Place place = place(kind == Kind.MISSING_RANK ? groupOf(waits) : null);
        String topic = waits.topic() + " " + groupOf(waits);
        return new Finding(
                kind,
                place,
                topic,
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
