package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.explain.positions.RankId;
import java.util.Collections;
import java.util.Comparator;
import java.util.IntSummaryStatistics;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The ranks of one run for which the others keep waiting. Those are the ones that wait least themselves, and each share of
 * waiting is measured on its own node, so no clocks have to agree.
 *
 * @param lagPercent how much more of their time the others wait than the slowest does
 * @param peers a few that wait as most do, to compare with
 */
public record SlowRanks(Pace.Horizon horizon, List<Pace> slow, int lagPercent, List<Pace> peers) {
    /** A rank that is three times slower lags by 67%, and one that is a fifth slower by 17%. */
    private static final int LEAST_SHORT_LAG = 40;

    private static final int LEAST_LONG_LAG = 6;
    private static final int LEAST_MEAN_LONG_LAG = 10;
    private static final int MOST_PEERS = 3;

    /**
     * Null if there are none. A rank must lag in every window, which those that take turns do not.
     *
     * @param windows how many of the newest to go by; fewer than all give suspects
     * @param named ranks that have been found slow, and stay so until they lag by half as much
     */
    public static @Nullable SlowRanks among(List<Pace> ranks, Pace.Horizon horizon, int windows, Ranks named) {
        int[] usual = IntStream.range(0, windows)
                .map(window -> usualWait(ranks, horizon, window))
                .toArray();
        Map<Pace, Integer> lags = new LinkedHashMap<>();
        for (Pace rank : ranks) {
            int leniency = named.contains(rank.rank().rank()) ? 2 : 1;
            IntSummaryStatistics lag = IntStream.range(0, windows)
                    .map(window -> rank.waited(horizon, window) == Pace.UNKNOWN
                            ? 0
                            : leniency * (usual[window] - rank.waited(horizon, window)))
                    .summaryStatistics();
            if (horizon == Pace.Horizon.SHORT
                    ? lag.getMin() >= LEAST_SHORT_LAG
                    : lag.getMin() >= LEAST_LONG_LAG && lag.getAverage() >= LEAST_MEAN_LONG_LAG) {
                lags.put(rank, (int) Math.round(lag.getAverage() / leniency));
            }
        }
        if (lags.isEmpty()) {
            return null;
        }
        List<Pace> slowestFirst = lags.entrySet().stream()
                .sorted(Comparator.comparing(one -> -one.getValue()))
                .map(Map.Entry::getKey)
                .toList();
        List<Pace> peers = ranks.stream()
                .filter(rank -> !lags.containsKey(rank) && rank.waited(horizon, 0) != Pace.UNKNOWN)
                .sorted(Comparator.comparingInt(rank -> rank.rank().rank()))
                .limit(MOST_PEERS)
                .toList();
        return new SlowRanks(horizon, slowestFirst, Collections.max(lags.values()), peers);
    }

    public Ranks ranks() {
        return Ranks.of(slow.stream().mapToInt(rank -> rank.rank().rank()));
    }

    /** The ranks whose haunts would show where the time goes. */
    public List<RankId> compared() {
        return Stream.concat(Stream.of(slow.get(0)), peers.stream())
                .map(Pace::rank)
                .toList();
    }

    public Finding finding(String store, StoreView.Run run, long sinceMillis) {
        Ranks ranks = ranks();
        List<Worker> workers = Objects.requireNonNull(run.roster()).entries().stream()
                .filter(seat -> ranks.contains(seat.rank()))
                .map(Roster.Entry::worker)
                .toList();
        String message = String.format(
                Locale.ROOT,
                "%s%s slow. For %s the others have waited for %s %d%% of the time, so a step takes %.1f times as long as it would.",
                Phrases.who(workers),
                Phrases.verb(workers.size(), " is", " are"),
                Phrases.duration(horizon.millis()),
                Phrases.verb(workers.size(), "it", "them"),
                lagPercent,
                100.0 / (100 - Math.min(lagPercent, 99)));
        CodeLine haunt = haunt();
        return new Finding(
                Finding.Kind.SLOW_RANK,
                new Finding.Place(store, run.number(), null),
                "",
                Text.printable(message
                        + (haunt == null
                                ? ""
                                : " Rank " + slow.get(0).rank().rank() + " spends that time " + Whereabouts.of(haunt)
                                        + ".")),
                "Look at what that rank is given to do, and at its host: other programs, a hot GPU, or a slow disk.",
                ranks,
                workers,
                sinceMillis);
    }

    /** The line at which the slowest spends the most time beyond what its peers do. */
    private @Nullable CodeLine haunt() {
        return slow.get(0).haunts().stream()
                .max(Comparator.comparingDouble(own -> own.percent()
                        - peers.stream()
                                .mapToInt(peer -> peer.haunts().stream()
                                        .filter(its -> its.site().equals(own.site()))
                                        .mapToInt(Pace.Haunt::percent)
                                        .sum())
                                .average()
                                .orElse(0)))
                .map(Pace.Haunt::site)
                .orElse(null);
    }

    /** The upper median, so that at most half of the ranks can be slow. */
    private static int usualWait(List<Pace> ranks, Pace.Horizon horizon, int window) {
        int[] waits = ranks.stream()
                .mapToInt(rank -> rank.waited(horizon, window))
                .filter(wait -> wait != Pace.UNKNOWN)
                .sorted()
                .toArray();
        return waits.length == 0 ? 0 : waits[waits.length / 2];
    }
}
