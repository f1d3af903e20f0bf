package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.Phrases.capitalised;
import static dev.muster.internal.explain.diagnosis.Phrases.duration;
import static dev.muster.internal.explain.diagnosis.Phrases.verb;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.store.StoreView.Wait;
import dev.muster.internal.core.store.StoreView.WaitKind;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Finding.Place;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Explains waits of one run that make sense only together, as each is for a rank that is in another. */
final class CrossedWaits {
    static final String WHY_NAMES_DIFFER = "With use_local_synchronization=True a group's name depends on how many"
            + " groups the rank has made, so its ranks must all have made the same number. Otherwise drop that argument,"
            + " and have every rank call new_group for every group.";

    private static final int MOST_NAMED = 8;
    private static final int MOST_COMPARED = 64;
    /** As git shortens a hash. */
    private static final int SHORT_HASH = 8;

    private final String store;
    private final StoreView view;
    private final Run run;

    CrossedWaits(String store, StoreView view, Run run) {
        this.store = store;
        this.view = view;
        this.run = run;
    }

    /** Null unless every rank has waited since {@code latestStart}, not all for one key, and nobody else could set any. */
    @Nullable
    Finding deadlock(long latestStart) {
        Roster roster = run.roster();
        Integer size = roster == null ? view.worldSize() : Integer.valueOf(roster.worldSize());
        List<Connection> ranks =
                run.members().stream().filter(one -> one.role() == Role.MEMBER).toList();
        if (run.state() != Phase.RUNNING
                || (size != null && ranks.size() < size)
                || view.runs().size() > 1
                || view.others().stream().anyMatch(other -> other.role() == Role.CLIENT)) {
            return null;
        }
        Map<String, List<Worker>> byKey = new LinkedHashMap<>();
        long sinceMillis = 0;
        for (Connection rank : ranks) {
            Wait wait = rank.waiting();
            if (wait == null || wait.kind() != WaitKind.OTHER || wait.sinceMillis() > latestStart) {
                return null;
            }
            byKey.computeIfAbsent(wait.key(), unused -> new ArrayList<>()).add(rank.worker());
            sinceMillis = Math.max(sinceMillis, wait.sinceMillis());
        }
        if (byKey.size() < 2) {
            return null;
        }
        List<Worker> workers = ranks.stream().map(Connection::worker).toList();
        String message =
                "Deadlock: all " + workers.size() + " ranks have waited " + duration(view.atMillis() - sinceMillis)
                        + " for keys, so none is left to set one. " + whoWaitsForWhat(byKey);
        String advice =
                "Each rank waits before it sets what another needs, or the ranks disagree on a key's name, as when"
                        + " their step counts differ. If another thread or program is to set these keys, raise --stall-after.";
        return finding(Kind.STALLED_WAIT, "deadlock", message, advice, workers, sinceMillis);
    }

    /** For example {@code Ranks 0,2 wait for "/a/1"; rank 1 waits for "/a/0".} */
    static String whoWaitsForWhat(Map<String, List<Worker>> byKey) {
        String named = byKey.entrySet().stream()
                .limit(MOST_NAMED)
                .map(key -> who(key.getValue()) + verb(key.getValue().size(), " waits", " wait") + " for \""
                        + Text.key(key.getKey()) + "\"")
                .collect(Collectors.joining("; "));
        int more = byKey.size() - MOST_NAMED;
        return capitalised(named) + (more > 0 ? "; the rest wait for " + Phrases.count(more, "other key") : "") + ".";
    }

    /**
     * Returns the waits that may be for one subgroup under different hashed names. The sign is two waits that lack
     * different ranks, as each may hold the ranks that the other lacks.
     */
    static List<WaitGroup> halvesAmong(List<WaitGroup> stalled) {
        List<WaitGroup> hashed = stalled.stream()
                .filter(waits -> waits.kind() == WaitKind.GLOO_ADDRESS && isHashed(waits))
                .limit(MOST_COMPARED)
                .toList();
        return hashed.stream()
                .filter(one -> hashed.stream().anyMatch(other -> lackDifferentRanks(one, other)))
                .toList();
    }

    static boolean isHashed(WaitGroup waits) {
        String subgroup = waits.subgroup();
        return subgroup != null && KeyShape.isHashedName(subgroup);
    }

    Finding differentNames(List<WaitGroup> halves) {
        long sinceMillis = halves.get(0).oldest().sinceMillis();
        String message = "The ranks have probably given one group different names. For up to "
                + duration(view.atMillis() - sinceMillis) + ", "
                + halves.stream()
                        .limit(MOST_NAMED)
                        .map(half -> who(half.workers()) + verb(half.workers().size(), " has", " have")
                                + " waited in subgroup \""
                                + Objects.requireNonNull(half.subgroup()).substring(0, SHORT_HASH) + "...\" for its "
                                + half.awaitedRanks())
                        .collect(Collectors.joining("; "))
                + ".";
        List<Worker> workers =
                halves.stream().flatMap(half -> half.workers().stream()).toList();
        return finding(Kind.LAUNCH_MISMATCH, "names", message, WHY_NAMES_DIFFER, workers, sinceMillis);
    }

    private static boolean lackDifferentRanks(WaitGroup one, WaitGroup other) {
        Ranks both = Ranks.of(IntStream.concat(
                IntStream.of(one.awaitedRanks().first(Integer.MAX_VALUE)),
                IntStream.of(other.awaitedRanks().first(Integer.MAX_VALUE))));
        return both.count() == one.awaitedRanks().count() + other.awaitedRanks().count();
    }

    private static String who(List<Worker> workers) {
        return workers.stream().allMatch(worker -> worker.rank() != null)
                ? Ranks.of(workers).toString()
                : Phrases.workers(workers);
    }

    private Finding finding(
            Kind kind, String topic, String message, String advice, List<Worker> who, long sinceMillis) {
        return new Finding(
                kind, new Place(store, run.number(), null), topic, message, advice, Ranks.of(who), who, sinceMillis);
    }
}
