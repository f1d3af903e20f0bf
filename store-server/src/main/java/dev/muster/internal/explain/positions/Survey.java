package dev.muster.internal.explain.positions;

import dev.muster.internal.core.runs.Worker;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where the ranks of one job were at about one moment.
 *
 * @param outsiders the job's processes that are in no group, and the latest that have failed outside one
 * @param silentHosts those whose agents did not answer. Their ranks are missing.
 */
public record Survey(Map<RankId, Sighting> ranks, List<Dated> outsiders, Set<String> silentHosts) {
    private static final int MOST_COMPARED = 1024;

    public static final Survey NONE = new Survey(Map.of(), List.of(), Set.of());

    /** The time is that of its end, or else of its last move. */
    public record Dated(Outsider outsider, long sinceMillis) {}

    /** A position, with the time of its last move by the server's clock, which each survey repeats until it moves again. */
    public record Sighting(Position position, long sinceMillis) {}

    public @Nullable Position position(long run, int rank) {
        Sighting sighting = ranks.get(new RankId(run, rank));
        return sighting == null ? null : sighting.position;
    }

    /** Dates a new position, by this survey if the rank has not moved since. */
    public Sighting date(Position position, long nowMillis) {
        Sighting before = ranks.get(new RankId(position.run(), position.rank()));
        boolean isSame = before != null
                && before.position.stillness().moves() == position.stillness().moves();
        return new Sighting(
                position,
                before != null && isSame
                        ? before.sinceMillis
                        : nowMillis - position.stillness().stillMillis());
    }

    /** With nodes that could not even be asked. */
    public Survey withSilent(Collection<String> hosts) {
        return new Survey(
                ranks,
                outsiders,
                Stream.concat(silentHosts.stream(), hosts.stream()).collect(Collectors.toSet()));
    }

    public boolean isSilent(Worker worker) {
        return worker.host() != null && silentHosts.contains(worker.host());
    }

    /** The process that is to be this rank: a live one, or else the first to have failed since that time. */
    public @Nullable Dated starting(int rank, long sinceMillis) {
        return outsiders.stream()
                .filter(one -> one.outsider.rank() == rank && one.outsider.phase() == Outsider.Phase.STARTING)
                .filter(one -> one.outsider.fate() == null || one.sinceMillis >= sinceMillis)
                .min(Comparator.comparing(one -> one.outsider.fate() != null))
                .orElse(null);
    }

    public Dated date(Outsider outsider, long nowMillis) {
        Position.Stillness stillness = outsider.position().stillness();
        return new Dated(
                outsider,
                outsiders.stream()
                        .limit(MOST_COMPARED)
                        .filter(one -> one.outsider.worker().equals(outsider.worker())
                                && one.outsider.position().stillness().moves() == stillness.moves())
                        .map(Dated::sinceMillis)
                        .findAny()
                        .orElse(nowMillis - stillness.stillMillis()));
    }

    /** With those that have left, but were not seen here. */
    public Survey plus(Survey departures) {
        Map<RankId, Sighting> all = new HashMap<>(departures.ranks);
        all.putAll(ranks);
        return new Survey(
                all,
                Stream.concat(outsiders.stream(), departures.outsiders.stream()).toList(),
                silentHosts);
    }

    public Survey in(Position.Detail detail) {
        Map<RankId, Sighting> shown = new HashMap<>();
        ranks.forEach((rank, seen) -> shown.put(rank, new Sighting(seen.position.in(detail), seen.sinceMillis)));
        return new Survey(
                shown,
                outsiders.stream()
                        .map(one -> new Dated(one.outsider.in(detail), one.sinceMillis))
                        .toList(),
                silentHosts);
    }
}
