package dev.muster.internal.explain.diagnosis;

import static dev.muster.internal.explain.diagnosis.DeclaredDiagnosis.rosterOf;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.text.Text;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds ranks that each wait for the others, because they have asked for different ports. */
final class SplitPorts {
    private static final int MOST_NAMED = 4;

    private SplitPorts() {}

    /** Puts one finding in the place of theirs, each of which says only that the others are missing. */
    static List<Finding> in(List<Finding> findings, String store, StoreView view) {
        Set<@Nullable Long> lacking = findings.stream()
                .filter(one -> one.kind() == Finding.Kind.MISSING_RANK)
                .map(one -> one.place().run())
                .collect(Collectors.toSet());
        List<Run> unformed = Stream.concat(view.history().stream(), view.runs().stream())
                .filter(run -> !rosterOf(run).isFull()
                        && !rosterOf(run).watched()
                        && !rosterOf(run).entries().isEmpty())
                .toList();
        Run overdue = unformed.stream()
                .filter(run -> lacking.contains(run.number()))
                .reduce((older, newer) -> newer)
                .orElse(null);
        List<Run> parts = unformed.stream()
                .filter(run -> overdue != null && belongTogether(run, overdue))
                .toList();
        List<Worker> workers =
                parts.stream().flatMap(run -> workersOf(run).stream()).toList();
        if (parts.size() < 2
                || parts.stream().map(SplitPorts::portOf).distinct().count() < parts.size()
                || Ranks.of(workers).count() < workers.size()) {
            return findings;
        }
        String message = parts.stream()
                .limit(MOST_NAMED)
                .map(run -> Ranks.of(workersOf(run)) + " asked for "
                        + Text.printable(rosterOf(run).address().endpoint()))
                .collect(Collectors.joining(
                        "; ",
                        "The ranks' ports differ, so they cannot meet: ",
                        parts.size() > MOST_NAMED ? "; and so on." : "."));
        String advice =
                "Choose MASTER_PORT once, before the ranks start, and give each the same. A rank that looks for a free port finds its own.";
        return Stream.concat(
                        findings.stream()
                                .filter(one -> one.kind() != Finding.Kind.MISSING_RANK
                                        || parts.stream()
                                                .noneMatch(run -> Objects.equals(
                                                        one.place().run(), run.number()))),
                        Stream.of(new Finding(
                                Finding.Kind.LAUNCH_MISMATCH,
                                new Finding.Place(store, null, null),
                                "ports",
                                message,
                                advice,
                                Ranks.NONE,
                                workers,
                                parts.stream()
                                        .mapToLong(Run::openedAtMillis)
                                        .min()
                                        .orElseThrow())))
                .toList();
    }

    private static boolean belongTogether(Run one, Run other) {
        return rosterOf(one).worldSize() == rosterOf(other).worldSize()
                && wasThereAt(one, other.openedAtMillis())
                && wasThereAt(other, one.openedAtMillis());
    }

    private static boolean wasThereAt(Run run, long millis) {
        return Objects.requireNonNullElse(run.goneAtMillis(), Long.MAX_VALUE) >= millis;
    }

    private static String portOf(Run run) {
        String endpoint = rosterOf(run).address().endpoint();
        return endpoint.substring(endpoint.lastIndexOf(':') + 1);
    }

    private static List<Worker> workersOf(Run run) {
        return rosterOf(run).entries().stream().map(Roster.Entry::worker).toList();
    }
}
