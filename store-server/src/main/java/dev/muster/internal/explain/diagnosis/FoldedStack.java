package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The ranks of one run that are in one place.
 *
 * @param run zero for processes that are in no group
 * @param note whose the stack is if not the rank's own, why it is old or missing, and what else holds the rank; or empty
 * @param call the call of {@code torch.distributed} that they are in, or null
 */
public record FoldedStack(long run, String note, @Nullable String call, Position.Code code, List<Worker> workers) {
    private record Place(String note, @Nullable String call, Position.Code code) {}

    private static final class Folding {
        private final Map<Place, List<Worker>> places = new LinkedHashMap<>();
        private final Set<Worker> mayBeWaiting = new HashSet<>();

        void add(Worker worker, @Nullable Position position, List<Place> its) {
            its.forEach(place ->
                    places.computeIfAbsent(place, none -> new ArrayList<>()).add(worker));
            if (position != null
                    && (position.state() == Position.State.IN_BACKWARD
                            || position.state() == Position.State.MAY_WAIT)) {
                mayBeWaiting.add(worker);
            }
        }

        /** Of as many ranks, those that wait for others come last. */
        List<FoldedStack> stacks(long run) {
            return places.entrySet().stream()
                    .map(place -> new FoldedStack(
                            run, place.getKey().note, place.getKey().call, place.getKey().code, place.getValue()))
                    .sorted(Comparator.comparingInt((FoldedStack stack) -> stack.workers.size())
                            .thenComparing(stack -> stack.note.isEmpty())
                            .thenComparing(stack -> stack.call != null)
                            .thenComparing(stack -> mayBeWaiting.containsAll(stack.workers)))
                    .toList();
        }
    }

    /** Newest run first, and within a run the odd ones out first. Those that are in no group come before them all. */
    public static List<FoldedStack> of(StoreView view, Survey survey) {
        // Once the group has formed, a process without a rank is not going to be one.
        boolean hasFormed = view.runs().stream().anyMatch(run -> run.formedAtMillis() != null);
        List<FoldedStack> stacks = new ArrayList<>(ofOutsiders(survey.outsiders().stream()
                .map(Survey.Dated::outsider)
                .filter(one -> one.fate() == null && (one.rank() >= 0 || !hasFormed))
                .toList()));
        view.runs().stream()
                .sorted(Comparator.comparingLong(run -> -run.number()))
                .forEach(run -> {
                    Folding folding = new Folding();
                    for (Roster.Entry seat : Objects.requireNonNull(run.roster()).entries().stream()
                            .sorted(Comparator.comparingInt(Roster.Entry::rank))
                            .toList()) {
                        Position position = survey.position(run.number(), seat.rank());
                        folding.add(seat.worker(), position, placesOf(seat, position));
                    }
                    stacks.addAll(folding.stacks(run.number()));
                });
        return stacks;
    }

    /** For ranks that were seen at their run's failure, though they may have gone since. */
    public static List<FoldedStack> ofRanks(long run, Map<Worker, Position> ranks) {
        Folding folding = new Folding();
        ranks.forEach((worker, position) -> folding.add(worker, position, placesOf(position, "")));
        return folding.stacks(run);
    }

    public static List<FoldedStack> ofOutsiders(List<Outsider> outsiders) {
        Folding folding = new Folding();
        outsiders.stream()
                .filter(one -> one.phase() != Outsider.Phase.LAUNCHER)
                .forEach(one -> folding.add(
                        one.worker(),
                        null,
                        placesOf(
                                one.position().lastSeen(),
                                one.phase() == Outsider.Phase.STARTING
                                        ? "before its init"
                                        : "after it left its group")));
        return folding.stacks(0);
    }

    private static List<Place> placesOf(Roster.Entry seat, @Nullable Position position) {
        if (!seat.present()) {
            return List.of(new Place(
                    seat.finished() ? "exited or left the group" : "failed or was stopped",
                    null,
                    position == null ? Position.Code.HIDDEN : position.code()));
        } else if (position == null || position.state() == Position.State.LEFT) {
            return List.of(
                    new Place("no word: not watched, or its `muster run` does not answer", null, Position.Code.HIDDEN));
        }
        return placesOf(position, "");
    }

    private static List<Place> placesOf(Position position, String phase) {
        Position.Call call = position.call();
        Clues clues = position.clues();
        Clues.Fate fate = clues.fate();
        String state = switch (position.state()) {
            case FROZEN -> "frozen by a signal or a debugger; last seen here";
            case SILENT -> "runs no Python, as when a native call holds the GIL; last seen here";
            default ->
                fate != null && fate.how() == Exit.GOODBYE
                        ? "exited or left the group"
                        : fate == null && position.code().stack().isEmpty()
                                ? "hidden by its `muster run --stacks off`"
                                : "";
        };
        String note = Stream.of(
                        phase,
                        state,
                        failureOf(fate),
                        clues.heldBy().isEmpty() ? "" : "kept from exiting by " + clues.heldBy(),
                        clues.handling().isEmpty() ? "" : "handling " + clues.handling())
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining("; "));
        return Stream.concat(
                        clues.loaders().stream()
                                .map(loader -> new Place(
                                        "a worker of its data loader" + (loader.isFrozen() ? ", frozen" : ""),
                                        null,
                                        loader.code())),
                        Stream.of(new Place(Text.printable(note), call == null ? null : call.name(), position.code())))
                .toList();
    }

    private static String failureOf(Clues.@Nullable Fate fate) {
        // --hang-timeout ends the healthy ranks too.
        if (fate == null
                || fate.how() == Exit.GOODBYE
                || fate.how() == Exit.STOPPED
                || fate.error().equals(ErrorTexts.ENDED_FOR_A_HANG)) {
            return "";
        } else if (ErrorTexts.isSuddenDeath(fate.error())) {
            return "died; last seen here";
        }
        return ErrorTexts.isVictims(fate.error()) ? "timed out or lost a peer here" : "failed here";
    }
}
