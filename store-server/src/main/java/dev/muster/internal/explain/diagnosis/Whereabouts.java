package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Puts a position into words. */
public final class Whereabouts {
    private static final int MOST_PLACES = 3;
    private static final int MOST_EXCEPTION_CHARS = 300;

    private Whereabouts() {}

    /** For example {@code in barrier (train.py:88)}. Empty if the code is hidden and there is no call. */
    public static String of(Position position) {
        Position.Call call = position.call();
        CodeLine site = position.code().site();
        return call == null ? of(site) : "in " + call.name() + (site == null ? "" : " (" + site.place() + ")");
    }

    public static String of(@Nullable CodeLine site) {
        return site == null ? "" : "in " + site.function() + " (" + site.place() + ")";
    }

    /** The same after that lead, or nothing. */
    public static String after(String lead, Position position) {
        return of(position).isEmpty() ? "" : lead + of(position);
    }

    /** Sentences on what else holds the rank, each after a space. */
    public static String clues(Position position) {
        return clues(position, "is");
    }

    private static String clues(Position position, String is) {
        Clues clues = position.clues();
        StringBuilder text = new StringBuilder();
        if (!clues.handling().isEmpty()) {
            text.append(" It " + is + " handling ")
                    .append(Phrases.sentence(Text.cut(clues.handling(), MOST_EXCEPTION_CHARS)));
        }
        for (Clues.Loader loader : clues.loaders()) {
            String place = of(loader.code().site());
            text.append(" Its data loader's worker, pid ")
                    .append(loader.pid())
                    .append(
                            loader.isFrozen()
                                    ? ", " + is + " frozen by a signal or a debugger."
                                    : ", " + is + " " + (place.isEmpty() ? "at work" : place) + ".");
        }
        return text.toString();
    }

    /** A sentence for each place that these processes are in, each after a space. */
    public static String ofAll(Map<Worker, Position> processes) {
        Map<String, List<Worker>> byPlace = processes.keySet().stream()
                .sorted(Comparator.comparing(
                        worker -> Objects.requireNonNull(processes.get(worker)).rank()))
                .collect(Collectors.groupingBy(
                        worker -> placeOf(Objects.requireNonNull(processes.get(worker))),
                        LinkedHashMap::new,
                        Collectors.toList()));
        byPlace.remove("");
        return byPlace.entrySet().stream()
                        .limit(MOST_PLACES)
                        .map(place -> " " + Phrases.who(place.getValue())
                                + Phrases.verb(place.getValue().size(), " is ", " are ") + place.getKey() + "."
                                + ofFirst(place.getValue(), processes))
                        .collect(Collectors.joining())
                + (byPlace.size() > MOST_PLACES ? " The rest are elsewhere." : "");
    }

    /** What became of a process, as the rest of a sentence about it: {@code raised KeyError: 3, in f (a.py:1)}. */
    public static String ofFailure(String error, @Nullable Position position) {
        boolean isException = !error.startsWith("it ");
        String what = isException
                ? "raised " + Text.cut(error, MOST_EXCEPTION_CHARS).replaceFirst("\\.$", "")
                : error.substring("it ".length());

        return what + (position == null ? "" : after(isException ? ", " : "; last seen ", position));
    }

    /** Where a process was held up, as the rest of a sentence about it, and what else held it. */
    public static String ofHang(Position position) {
        String what = switch (position.state()) {
            case FROZEN -> "was frozen by a signal or a debugger" + after("; last seen ", position);
            case SILENT -> "ran no Python, as when a native call holds the GIL" + after("; last seen ", position);
            default -> "hung" + after(" ", position);
        };
        return what + "." + clues(position, "was");
    }

    private static String ofFirst(List<Worker> workers, Map<Worker, Position> processes) {
        Position first = Objects.requireNonNull(processes.get(workers.get(0)));
        return workers.size() == 1
                ? clues(first)
                : clues(first).replace(" It is ", " The first is ").replace(" Its data", " The first one's data");
    }

    private static String placeOf(Position position) {
        return position.state() == Position.State.FROZEN
                ? "frozen by a signal or a debugger" + after(", ", position)
                : of(position);
    }
}
