package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Position;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What sets some ranks apart when all of them wait, so that none is simply late.
 *
 * @param ranks empty if as many are on each side
 * @param sentences each after a space
 */
public record OddRanks(Reason reason, List<Integer> ranks, String sentences) {
    public enum Reason {
        EXCEPTION,
        MISMATCH,
        GPU_BEHIND
    }

    /** The ranks of other collectives, such as all_to_all and gather, may rightly give different sizes. */
    private static final Pattern OF_ONE_SIZE =
            Pattern.compile("all_?reduce|broadcast|reduce|all_gather|_?all_?gather_base|_?reduce_scatter_base");

    private static final int MOST_SIDES = 3;

    private record Slot(long number, String group, String backend) {
        static final Comparator<Slot> ORDER = Comparator.comparingLong(Slot::number)
                .thenComparing(Slot::group)
                .thenComparing(Slot::backend);
    }

    /** Null if nothing does. */
    public static @Nullable OddRanks among(Collection<Position> positions) {
        return Stream.of(
                        handlingAnException(positions),
                        inOtherCollectives(positions, null),
                        behindOnTheGpu(positions),
                        inOtherCalls(positions))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    /**
     * By the flight recorder.
     *
     * @param aborted a rank that gloo has aborted, as it does one that is sent more than it has room for
     */
    public static @Nullable OddRanks inOtherCollectives(Collection<Position> positions, @Nullable Integer aborted) {
        for (Map.Entry<Slot, Map<Integer, Clues.Operation>> slot :
                bySlot(positions).entrySet()) {
            Map<String, List<Integer>> sides = new LinkedHashMap<>();
            slot.getValue().entrySet().stream()
                    .sorted(Comparator.comparingLong(one -> one.getValue().elements()))
                    .forEach(one -> sides.computeIfAbsent(describe(one.getValue()), none -> new ArrayList<>())
                            .add(one.getKey()));
            if (sides.size() > 1) {
                if (aborted != null) {
                    sides.values().iterator().next().add(aborted);
                }
                return mismatch(" The ranks disagree on " + describe(slot.getKey()) + ": ", sides);
            }
        }
        return null;
    }

    /** As when a {@code finally} waits in a barrier while the others are in the next step. */
    private static @Nullable OddRanks handlingAnException(Collection<Position> positions) {
        List<Position> handling = positions.stream()
                .filter(one -> !one.clues().handling().isEmpty()
                        && !ErrorTexts.isVictims(one.clues().handling()))
                .toList();
        if (handling.isEmpty() || handling.size() == positions.size()) {
            return null;
        }
        Position first = handling.get(0);
        return new OddRanks(
                Reason.EXCEPTION,
                handling.stream().map(Position::rank).toList(),
                " Rank " + first.rank() + " waits" + Whereabouts.after(" ", first) + " while it handles "
                        + Phrases.sentence(first.clues().handling()));
    }

    /** NCCL knows when a collective starts only with its timing on, and otherwise shows none as started. */
    private static @Nullable OddRanks behindOnTheGpu(Collection<Position> positions) {
        for (Map.Entry<Slot, Map<Integer, Clues.Operation>> slot :
                bySlot(positions).entrySet()) {
            List<Integer> behind = slot.getValue().entrySet().stream()
                    .filter(one -> !one.getValue().started())
                    .map(Map.Entry::getKey)
                    .toList();
            // One that is held up in an earlier collective is not behind by itself.
            boolean isFree = positions.stream()
                    .filter(one -> behind.contains(one.rank()))
                    .flatMap(one -> one.clues().operations().stream())
                    .noneMatch(Clues.Operation::started);
            if (!behind.isEmpty() && behind.size() < slot.getValue().size() && isFree) {
                return new OddRanks(
                        Reason.GPU_BEHIND,
                        behind,
                        " " + Phrases.capitalised(ranksOf(behind).toString()) + " enqueued " + describe(slot.getKey())
                                + ", but" + Phrases.verb(behind.size(), " its GPU has", " their GPUs have")
                                + " not reached it.");
            }
        }
        return null;
    }

    /** Without the recorder, the calls' names still show collectives of different kinds. */
    private static @Nullable OddRanks inOtherCalls(Collection<Position> positions) {
        Map<String, List<Integer>> sides = new TreeMap<>();
        for (Position position : positions) {
            Position.Call call = position.call();
            if (call == null
                    || call.isPointToPoint()
                    || call.isBareWait()
                    || !call.group().isEmpty()) {
                return null;
            }
            sides.computeIfAbsent(call.name(), none -> new ArrayList<>()).add(position.rank());
        }
        return sides.size() > 1 ? mismatch(" The ranks disagree on the collective: ", sides) : null;
    }

    private static OddRanks mismatch(String lead, Map<String, List<Integer>> sides) {
        List<Map.Entry<String, List<Integer>>> bySize = sides.entrySet().stream()
                .sorted(Comparator.comparingInt(side -> side.getValue().size()))
                .toList();
        int last = bySize.size() - 1;
        boolean hasMajority = bySize.get(last).getValue().size()
                > bySize.get(last - 1).getValue().size();
        return new OddRanks(
                Reason.MISMATCH,
                bySize.stream()
                        .limit(hasMajority ? last : 0)
                        .flatMap(side -> side.getValue().stream())
                        .toList(),
                bySize.stream()
                        .skip(Math.max(0, bySize.size() - MOST_SIDES))
                        .map(side -> ranksOf(side.getValue()) + " began " + side.getKey())
                        .collect(Collectors.joining(", and ", lead, ".")));
    }

    private static Map<Slot, Map<Integer, Clues.Operation>> bySlot(Collection<Position> positions) {
        Map<Slot, Map<Integer, Clues.Operation>> slots = new TreeMap<>(Slot.ORDER);
        for (Position position : positions) {
            for (Clues.Operation operation : position.clues().operations()) {
                String backend = operation.name().substring(0, operation.name().indexOf(':') + 1);
                slots.computeIfAbsent(new Slot(operation.number(), operation.group(), backend), none -> new TreeMap<>())
                        .put(position.rank(), operation);
            }
        }
        return slots;
    }

    private static String describe(Slot slot) {
        return "collective " + slot.number + (slot.group.isEmpty() ? "" : " of group " + slot.group);
    }

    private static String describe(Clues.Operation operation) {
        String kind = operation.name().substring(operation.name().indexOf(':') + 1);
        return OF_ONE_SIZE.matcher(kind).matches()
                ? kind + " of " + Phrases.count(operation.elements(), operation.type() + " value")
                : kind;
    }

    private static Ranks ranksOf(List<Integer> ranks) {
        return Ranks.of(ranks.stream().mapToInt(rank -> rank));
    }
}
