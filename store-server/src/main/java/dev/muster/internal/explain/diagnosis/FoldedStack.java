package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The ranks of one run that are in one place.
 *
 * @param note why the stack is old or missing; empty if it is neither
 * @param call the call of {@code torch.distributed} that they are in, or null
 */
public record FoldedStack(long run, String note, @Nullable String call, Position.Code code, List<Worker> workers) {
    private record Place(String note, @Nullable String call, Position.Code code) {}

    /** Newest run first, and within a run the odd ones out first. */
    public static List<FoldedStack> of(StoreView view, Survey survey) {
        List<FoldedStack> stacks = new ArrayList<>();
        for (StoreView.Run run : view.runs()) {
            Objects.requireNonNull(run.roster()).entries().stream()
                    .sorted(Comparator.comparingInt(Roster.Entry::rank))
                    .collect(Collectors.groupingBy(
                            seat -> placeOf(seat, survey.position(run.number(), seat.rank())),
                            LinkedHashMap::new,
                            Collectors.mapping(Roster.Entry::worker, Collectors.toList())))
                    .forEach((place, workers) ->
                            stacks.add(new FoldedStack(run.number(), place.note, place.call, place.code, workers)));
        }
        stacks.sort(Comparator.comparingLong((FoldedStack stack) -> -stack.run)
                .thenComparingInt(stack -> stack.workers.size())
                .thenComparing(stack -> stack.note.isEmpty())
                .thenComparing(stack -> stack.call != null));
        return stacks;
    }

    private static Place placeOf(Roster.Entry seat, @Nullable Position position) {
        if (!seat.present()) {
            return new Place(
                    seat.finished() ? "exited or left the group" : "failed or was stopped", null, Position.Code.HIDDEN);
        } else if (position == null || position.state() == Position.State.LEFT) {
            return new Place("no word: not watched, or its `muster run` does not answer", null, Position.Code.HIDDEN);
        }
        Position.Call call = position.call();
        String note = switch (position.state()) {
            case FROZEN -> "frozen by a signal or a debugger; last seen here";
            case SILENT -> "runs no Python, as when a native call holds the GIL; last seen here";
            default -> position.code().stack().isEmpty() ? "hidden by its `muster run --stacks off`" : "";
        };
        return new Place(note, call == null ? null : call.name(), position.code());
    }
}
