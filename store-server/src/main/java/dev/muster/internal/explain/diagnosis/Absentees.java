package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Survey;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Says what has become of ranks that have not come to their init, as their own agents saw it. */
public final class Absentees {
    /** Each costs a pass over the job's outsiders. */
    private static final int MOST_SOUGHT = 64;

    private Absentees() {}

    /** Those that have failed come first, in the order of their ends. */
    public static List<Outsider> of(StoreView.Run run, StoreView view, Survey survey) {
        Roster roster = Objects.requireNonNull(run.roster());
        // A failure from before an earlier run's end was that attempt's.
        long sinceMillis = view.history().stream()
                .filter(older -> older.number() < run.number())
                .mapToLong(older -> Objects.requireNonNullElse(older.goneAtMillis(), 0L))
                .filter(gone -> gone <= run.openedAtMillis())
                .max()
                .orElse(0);
        Ranks absent =
                Ranks.of(roster.entries().stream().mapToInt(Roster.Entry::rank)).gapsUpTo(roster.worldSize() - 1);
        return survey.outsiders().stream()
                .sorted(Comparator.comparing(one -> one.outsider().fate() == null))
                .map(one -> one.outsider().rank())
                .filter(absent::contains)
                .distinct()
                .limit(MOST_SOUGHT)
                .flatMap(rank -> Stream.ofNullable(survey.starting(rank, sinceMillis)))
                .sorted(Comparator.comparing((Survey.Dated one) -> !hasFailed(one.outsider()))
                        .thenComparingLong(Survey.Dated::sinceMillis))
                .map(Survey.Dated::outsider)
                .toList();
    }

    public static boolean hasFailed(Outsider outsider) {
        Clues.Fate fate = outsider.fate();
        return fate != null && fate.how() == Exit.CRASHED;
    }

    /** Adds that to a finding of missing ranks. */
    public static Finding addTo(Finding finding, StoreView view, Survey survey) {
        if (finding.kind() != Finding.Kind.MISSING_RANK || finding.place().group() != null) {
            return finding;
        }
        return Stream.concat(view.runs().stream(), view.history().stream())
                .filter(run -> Objects.equals(finding.place().run(), run.number()))
                .map(run -> describe(of(run, view, survey)))
                .filter(sentences -> !sentences.isEmpty())
                .map(sentences -> finding.reworded(finding.message() + Text.printable(sentences), finding.advice()))
                .findAny()
                .orElse(finding);
    }

    private static String describe(List<Outsider> absentees) {
        if (!absentees.isEmpty() && hasFailed(absentees.get(0))) {
            Outsider failed = absentees.get(0);
            return " Before its init, rank " + failed.rank() + " "
                    + Whereabouts.ofFailure(
                            Objects.requireNonNull(failed.fate()).error(), failed.position()) + ".";
        }
        return Whereabouts.ofAll(absentees.stream()
                .filter(one -> one.fate() == null)
                .collect(Collectors.toMap(Outsider::worker, Outsider::position, (one, same) -> one)));
    }
}
