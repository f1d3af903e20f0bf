package dev.muster.internal.explain.causes;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Survey;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All that was seen of one run's failure.
 *
 * @param atFailure where its ranks were just after the first had gone
 * @param departures how each rank has left, then or since
 * @param absentees the processes of ranks that never came, those that failed first
 * @param findings those that stood in the run, or in its job outside all runs, when it failed
 */
public record Evidence(
        long run,
        Roster roster,
        Survey atFailure,
        Survey departures,
        List<Outsider> absentees,
        List<Finding> findings) {
    /** Where nothing is known but how the run ended. */
    public static Evidence of(long run, Roster roster) {
        return new Evidence(run, roster, Survey.NONE, Survey.NONE, List.of(), List.of());
    }

    @Nullable
    Finding finding(Finding.Kind... kinds) {
        return Arrays.stream(kinds)
                .flatMap(kind -> findings.stream().filter(one -> one.kind() == kind))
                .findFirst()
                .orElse(null);
    }
}
