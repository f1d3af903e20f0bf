package dev.muster.internal.explain.history;

import dev.muster.internal.explain.causes.RootCause;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How one host has fared in the history. Its components are fields of the API.
 *
 * @param runs those that it had ranks in
 * @param troubledRuns those in which it was the cause, or had a slow rank. A run can have both.
 * @param lastTrouble the newest such cause or finding
 */
public record HostRecord(
        String host,
        int runs,
        int troubledRuns,
        int failures,
        int hangs,
        int slowRuns,
        @Nullable Long lastTroubleAtMillis,
        @Nullable String lastTrouble) {
    /** For 95% confidence. */
    private static final double Z = 1.96;

    /** Worst first. The runs come newest first. */
    public static List<HostRecord> ranked(List<PastRun> runs) {
        Map<String, HostRecord> byHost = new TreeMap<>();
        for (PastRun run : runs) {
            Set<String> culprits = culpritsOf(run);
            Map<String, String> slow = new HashMap<>();
            run.findings().forEach(note -> note.hosts().forEach(host -> slow.put(host, note.message())));
            Stream.of(run.hosts(), culprits, slow.keySet())
                    .flatMap(Collection::stream)
                    .distinct()
                    .forEach(host -> byHost.merge(
                            host, of(host, run, culprits.contains(host), slow.get(host)), HostRecord::andEarlier));
        }
        return byHost.values().stream()
                .sorted(Comparator.comparingDouble(HostRecord::leastShare).reversed())
                .toList();
    }

    /** What befalls every host of a job alike, as a bug in its script does, says nothing against any of them. */
    private static Set<String> culpritsOf(PastRun run) {
        RootCause cause = run.rootCause();
        // A command that has failed without any rank, as for a missing file, says nothing either.
        Set<String> named = cause == null || (cause.ranks().isEmpty() && !cause.is(RootCause.Kind.LOST_NODE))
                ? Set.of()
                : Set.copyOf(cause.hosts());
        return run.hosts().size() > 1 && named.containsAll(run.hosts()) ? Set.of() : named;
    }

    private static HostRecord of(String host, PastRun run, boolean isCulprit, @Nullable String slowness) {
        RootCause cause = isCulprit ? run.rootCause() : null;
        String trouble = cause != null ? cause.message() : slowness;
        return new HostRecord(
                host,
                1,
                trouble == null ? 0 : 1,
                cause != null && !cause.hasHung() ? 1 : 0,
                cause != null && cause.hasHung() ? 1 : 0,
                slowness == null ? 0 : 1,
                trouble == null ? null : run.endedAtMillis(),
                trouble);
    }

    private HostRecord andEarlier(HostRecord earlier) {
        HostRecord last = lastTrouble != null ? this : earlier;
        return new HostRecord(
                host,
                runs + earlier.runs,
                troubledRuns + earlier.troubledRuns,
                failures + earlier.failures,
                hangs + earlier.hangs,
                slowRuns + earlier.slowRuns,
                last.lastTroubleAtMillis,
                last.lastTrouble);
    }

    /** The lower end of Wilson's interval for its share of troubled runs, so that one run in one ranks below nine in ten. */
    private double leastShare() {
        if (troubledRuns == 0) {
            return 0;
        }
        double spread = Z * Math.sqrt((double) troubledRuns * (runs - troubledRuns) / runs + Z * Z / 4);
        return (troubledRuns + Z * Z / 2 - spread) / (runs + Z * Z);
    }
}
