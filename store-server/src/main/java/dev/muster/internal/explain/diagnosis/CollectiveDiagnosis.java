package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the runs of a job whose ranks are stuck in collectives, where no store can see them. */
public final class CollectiveDiagnosis {
    /** A rank that never came under `muster run` is named only in a world that is small enough to list. */
    private static final int MOST_UNSEEN_RANKS = 1 << 16;

    private CollectiveDiagnosis() {}

    public static List<Finding> of(String store, StoreView view, Survey survey, long stallAfterMillis) {
        return survey.ranks().isEmpty()
                ? List.of()
                : view.runs().stream()
                        .filter(run -> run.state() != StoreView.Phase.STALE)
                        .flatMap(run -> Stream.ofNullable(of(store, run, survey, stallAfterMillis)))
                        .toList();
    }

    /** Those that ever came, and any other that is known to exist. */
    public static Set<Integer> everyRank(Roster roster) {
        Set<Integer> ranks =
                roster.entries().stream().map(Roster.Entry::rank).collect(Collectors.toCollection(HashSet::new));
        if (roster.worldSize() - ranks.size() <= MOST_UNSEEN_RANKS) {
            IntStream.range(0, roster.worldSize()).forEach(ranks::add);
        }
        return ranks;
    }

    /** Those of nodes that have not answered. Two agents may share a host, so a rank that was located is not among them. */
    public static Set<Integer> silentRanks(Roster roster, Survey survey, Set<Integer> located) {
        return roster.entries().stream()
                .filter(seat -> seat.present() && survey.isSilent(seat.worker()) && !located.contains(seat.rank()))
                .map(Roster.Entry::rank)
                .collect(Collectors.toSet());
    }

    /** Null unless ranks of the run are stuck. */
    static @Nullable CollectiveWaits stuckIn(StoreView.Run run, Survey survey, long stallAfterMillis) {
        Roster roster = Objects.requireNonNull(run.roster());
        Incident first = roster.firstFailure();
        // Once a rank has given up waiting, the run's cause says whom for.
        if ((!roster.isFull() && !roster.watched()) || (first != null && ErrorTexts.isTimeout(first.error()))) {
            return null;
        }

        Map<Integer, Position> positions = new TreeMap<>();
        for (Roster.Entry seat : roster.entries()) {

            Position position = survey.position(run.number(), seat.rank());
            // The survey is a little older than the view.
            if (position != null && seat.present() == (position.state() != Position.State.LEFT)) {
                positions.put(seat.rank(), position);
            }
        }
        Set<Integer> onStore = run.members().stream()
                .filter(member -> member.waiting() != null)
                .flatMap(member -> Stream.ofNullable(member.worker().rank()))
                .collect(Collectors.toSet());
        Set<Integer> silent = silentRanks(roster, survey, positions.keySet());
        // The waiters lack these too, but they have only followed another rank out.
        Set<Integer> victims = positions.values().stream()
                .filter(CollectiveDiagnosis::isVictim)
                .map(Position::rank)
                .collect(Collectors.toSet());
        Set<Integer> awaitable = everyRank(roster);
        awaitable.removeAll(victims);
        positions.keySet().removeAll(victims);
        CollectiveWaits waits = new CollectiveWaits(positions, awaitable, onStore, silent, stallAfterMillis);
        return waits.isStuck() && (victims.isEmpty() || !waits.holdouts().isEmpty()) ? waits : null;
    }

    private static @Nullable Finding of(String store, StoreView.Run run, Survey survey, long stallAfterMillis) {
        CollectiveWaits waits = stuckIn(run, survey, stallAfterMillis);
        if (waits == null) {
            return null;
        }
        Map<Integer, Roster.Entry> seats = new TreeMap<>();
        Objects.requireNonNull(run.roster()).entries().forEach(seat -> seats.put(seat.rank(), seat));
        Set<Integer> silent = waits.silent();
        OddRanks odd = waits.holdouts().isEmpty() ? OddRanks.among(waits.waiters()) : null;
        CollectiveSentences sentences = new CollectiveSentences(waits, seats, silent, odd);
        List<Integer> waiters =
                waits.waiters().stream().map(Position::rank).sorted().toList();
        List<Integer> named = Stream.of(
                        odd == null ? List.<Integer>of() : odd.ranks(),
                        waits.holdouts().stream()
                                .map(CollectiveWaits.Holdout::rank)
                                .filter(silent::contains)
                                .toList(),
                        waits.holdouts().stream()
                                .filter(sentences::isLate)
                                .map(CollectiveWaits.Holdout::rank)
                                .toList(),
                        waits.holdouts().stream()
                                .filter(holdout -> holdout.position() != null)
                                .map(CollectiveWaits.Holdout::rank)
                                .toList(),
                        // These run without `muster run`, so the ranks that wait for them are the healthy ones.
                        waits.holdouts().stream()
                                .map(CollectiveWaits.Holdout::rank)
                                .filter(rank -> !seats.containsKey(rank))
                                .toList())
                .filter(ranks -> !ranks.isEmpty())
                .findFirst()
                .orElse(waiters);
        return new Finding(
                Finding.Kind.STUCK_COLLECTIVE,
                new Finding.Place(store, run.number(), null),
                "",
                sentences.message(),
                sentences.advice(store),
                Ranks.of(named.stream().mapToInt(rank -> rank)),
                named.stream()
                        .flatMap(rank -> Stream.ofNullable(seats.get(rank)))
                        .map(Roster.Entry::worker)
                        .toList(),
                waiters.stream()
                        .mapToLong(rank -> Objects.requireNonNull(survey.ranks().get(new RankId(run.number(), rank)))
                                .sinceMillis())
                        .min()
                        .orElseThrow());
    }

    private static boolean isVictim(Position position) {
        Clues.Fate fate = position.clues().fate();
        return fate != null
                && (ErrorTexts.isVictims(fate.error())
                        || ErrorTexts.isVictims(position.clues().handling())
                        || ErrorTexts.mayBeWatchdogsAbort(fate.error()));
    }
}
