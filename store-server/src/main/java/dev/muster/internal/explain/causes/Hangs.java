package dev.muster.internal.explain.causes;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.diagnosis.CollectiveDiagnosis;
import dev.muster.internal.explain.diagnosis.CollectiveWaits;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.diagnosis.OddRanks;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.diagnosis.Whereabouts;
import dev.muster.internal.explain.positions.Position;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the ranks for which the others were waiting when their run failed or was stopped. */
final class Hangs {
    /** The run has failed, so any wait that two samples have seen has lasted long enough. */
    private static final long STALL_MILLIS = 1000;

    private static final int MOST_PLACES = 3;

    private final Map<Integer, Witness> byRank = new TreeMap<>();
    private final Map<Integer, Position> positions = new TreeMap<>();
    private final Set<Integer> silent;
    private final CollectiveWaits waits;

    Hangs(Evidence evidence, List<Witness> witnesses) {
        Set<Position.Code> placesOfVictims = witnesses.stream()
                .filter(Witness::isVictim)
                .flatMap(one -> Stream.ofNullable(one.position()))
                .map(Position::code)
                .filter(code -> !code.stack().isEmpty())
                .collect(Collectors.toSet());
        for (Witness witness : witnesses) {
            byRank.put(witness.rank(), witness);
            Position position = witness.position();
            if (position != null) {
                boolean waited = witness.isVictim()
                        || ErrorTexts.isVictims(position.clues().handling())
                        || (placesOfVictims.contains(position.code()) && !position.isUnresponsive());
                positions.put(witness.rank(), waited ? asWaiter(position) : position);
            }
        }
        silent = CollectiveDiagnosis.silentRanks(evidence.roster(), evidence.atFailure(), positions.keySet());
        waits = new CollectiveWaits(
                positions, CollectiveDiagnosis.everyRank(evidence.roster()), Set.of(), silent, STALL_MILLIS);
    }

    /** Null unless some ranks stayed away while the others waited. */
    @Nullable
    RootCause ofHoldouts() {
        List<Worker> unheard = waits.holdouts().stream()
                .map(CollectiveWaits.Holdout::rank)
                .filter(silent::contains)
                .map(this::workerOf)
                .toList();
        if (!unheard.isEmpty()) {
            return RootCause.of(
                    RootCause.Kind.LOST_NODE,
                    unheard,
                    "The node of " + Phrases.workers(unheard) + " went silent." + whoWaited());
        }
        List<CollectiveWaits.Holdout> seen =
                waits.holdouts().stream().filter(one -> one.position() != null).toList();
        List<CollectiveWaits.Holdout> late =
                seen.stream().filter(CollectiveWaits.Holdout::isLate).toList();
        List<CollectiveWaits.Holdout> unresponsive =
                late.stream().filter(one -> positionOf(one).isUnresponsive()).toList();
        List<CollectiveWaits.Holdout> named = !unresponsive.isEmpty() ? unresponsive : !late.isEmpty() ? late : seen;
        boolean isInDoubt = late.isEmpty()
                && (seen.size() < waits.holdouts().size()
                        || seen.stream()
                                        .map(one -> Optional.ofNullable(
                                                positionOf(one).code().site()))
                                        .distinct()
                                        .count()
                                > 1);
        if (named.isEmpty() || isInDoubt) {
            return null;
        }
        List<Worker> culprits = named.stream().map(one -> workerOf(one.rank())).toList();
        Position first = positionOf(named.get(0));
        if (Objects.requireNonNull(byRank.get(first.rank())).how() == Exit.GOODBYE) {
            return leftEarly(culprits, named.get(0).behind(), first);
        }
        return RootCause.of(
                RootCause.Kind.HANG,
                culprits,
                Phrases.capitalised(culprits.get(0).describe()) + " " + Whereabouts.ofHang(first)
                        + (culprits.size() > 1 ? " In all, " + Ranks.of(culprits) + " stayed away." : "")
                        + whoWaited());
    }

    /** Null unless all were waiting, and something sets a few apart. */
    @Nullable
    RootCause ofOddRanks() {
        return causeOf(OddRanks.among(waits.waiters()));
    }

    /** Null unless a few ranks had finished, without an error, before any failed for lack of a peer. */
    @Nullable
    RootCause ofLeavers(long failedAtMillis) {
        List<Witness> leavers = byRank.values().stream()
                .filter(one -> one.how() == Exit.GOODBYE && one.leftAtMillis() <= failedAtMillis)
                .toList();
        List<Position> left = leavers.stream()
                .flatMap(one -> Stream.ofNullable(one.position()))
                .toList();
        if (left.isEmpty()
                || 2 * leavers.size() > byRank.size()
                || left.stream().map(Position::counts).distinct().count() > 1) {
            return null;
        }
        long behind = positions.values().stream()
                .flatMap(one -> one.counts().byGroup().entrySet().stream())
                .mapToLong(count -> count.getValue()
                        - left.get(0).counts().byGroup().getOrDefault(count.getKey(), count.getValue()))
                .max()
                .orElse(0);
        return leftEarly(leavers.stream().map(Witness::worker).toList(), behind, left.get(0));
    }

    /** The ranks that have long been busy elsewhere, and have not begun a collective that this one has. */
    List<Worker> stayingAwayFrom(int rank) {
        Position ahead = positions.get(rank);
        if (ahead == null) {
            return List.of();
        }
        return positions.values().stream()
                .filter(one -> one.state() == Position.State.WORKING || one.isUnresponsive())
                .filter(one -> one.stillness().countedMillisAgo() >= STALL_MILLIS)
                .filter(one -> one.counts().byGroup().entrySet().stream()
                        .anyMatch(count ->
                                count.getValue() < ahead.counts().byGroup().getOrDefault(count.getKey(), 0L)))
                .map(one -> workerOf(one.rank()))
                .toList();
    }

    /** Sentences, each after a space, or nothing. */
    String whoWaited() {
        List<Position> waiters = waits.waiters();
        if (waiters.isEmpty()) {
            return "";
        }
        Map<String, List<Position>> byPlace = waiters.stream()
                .collect(Collectors.groupingBy(
                        one -> Whereabouts.after(" ", one), LinkedHashMap::new, Collectors.toList()));
        return (byPlace.size() <= MOST_PLACES ? byPlace : Map.of("", waiters))
                .entrySet().stream()
                        .map(place -> " "
                                + Phrases.capitalised(
                                        Ranks.of(place.getValue().stream().mapToInt(Position::rank))
                                                .toString())
                                + " waited" + place.getKey() + ".")
                        .collect(Collectors.joining());
    }

    @Nullable
    RootCause causeOf(@Nullable OddRanks odd) {
        if (odd == null) {
            return null;
        }
        List<Worker> culprits = odd.ranks().stream().map(this::workerOf).toList();
        Position first = culprits.isEmpty() ? null : positions.get(odd.ranks().get(0));
        return switch (odd.reason()) {
            case EXCEPTION ->
                RootCause.of(
                        RootCause.Kind.EXCEPTION,
                        culprits,
                        Phrases.capitalised(culprits.get(0).describe()) + " "
                                + Whereabouts.ofFailure(
                                        Objects.requireNonNull(first).clues().handling(), null) + ", and then waited"
                                + Whereabouts.after(" ", first) + " while it handled that.");
            case GPU_BEHIND ->
                RootCause.of(RootCause.Kind.HANG, culprits, odd.sentences().strip() + whoWaited());
            case MISMATCH ->
                RootCause.of(
                        RootCause.Kind.COLLECTIVE_MISMATCH,
                        culprits,
                        odd.sentences().strip()
                                + (first == null
                                        ? ""
                                        : " "
                                                + Phrases.capitalised(
                                                        culprits.get(0).describe()) + " was the odd one"
                                                + Whereabouts.after(", ", first) + "."));
        };
    }

    private RootCause leftEarly(List<Worker> leavers, long behind, Position first) {
        String by = behind <= 0
                ? ""
                : ", " + (behind == 1 || first.counts().exact() ? "" : "about ") + Phrases.count(behind, "collective")
                        + " behind the others";
        return RootCause.of(
                RootCause.Kind.LEFT_EARLY,
                leavers,
                Phrases.capitalised(Phrases.workers(leavers)) + " left early without an error" + by + "."
                        + whoWaited());
    }

    private Worker workerOf(int rank) {
        return Objects.requireNonNull(byRank.get(rank)).worker();
    }

    private static Position positionOf(CollectiveWaits.Holdout holdout) {
        return Objects.requireNonNull(holdout.position());
    }

    /** Its error shows that it waited, whatever the samples caught and its counts say. */
    private static Position asWaiter(Position position) {
        long waited = Math.max(STALL_MILLIS, position.stillness().stillMillis());
        return new Position(
                position.run(),
                position.rank(),
                position.call() != null ? Position.State.IN_CALL : Position.State.IN_BACKWARD,
                new Position.Stillness(0, waited, waited),
                position.call(),
                new Position.Counts(
                        position.counts().byGroup(),
                        position.call() != null && position.counts().exact()),
                position.code(),
                position.clues());
    }
}
