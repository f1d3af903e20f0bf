package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.limits.Recent;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Keeps quiet about a pause that has been told before, and then ended by itself: a checkpoint, or a server's wait between
 * requests. One that lasts far longer than any before it is news again, as it may be a hang at the same line.
 */
public final class Recurrences {
    private static final Set<Finding.Kind> PAUSES =
            Set.of(Finding.Kind.STUCK_COLLECTIVE, Finding.Kind.NO_PROGRESS, Finding.Kind.STALLED_WAIT);
    private static final int TIMES_LONGER = 3;
    private static final int MOST_REMEMBERED = 256;
    private static final int MOST_WORDINGS = 16;
    /** Two surveys date one pause a little differently. */
    private static final long SAME_BEGINNING_MILLIS = 500;
    /** The step in a key, and how far a rank is behind, may differ each time. */
    private static final Pattern COUNTS = Pattern.compile("\"[^\"]*\"|(\\d+ collectives? )?behind,? ?");

    private static final class Pause {
        private final long sinceMillis;
        private final Set<Object> wordings = Recent.set(MOST_WORDINGS);
        private long lastedMillis;
        private boolean isTold;

        Pause(long sinceMillis) {
            this.sinceMillis = sinceMillis;
        }
    }

    /** By its wording, the longest that each pause has lasted before it ended. */
    private final Map<Object, Long> ended = Recent.map(MOST_REMEMBERED);

    private Map<Object, Pause> standing = Map.of();

    /** Call it with each diagnosis of one job. */
    public List<Finding> news(List<Finding> findings, long nowMillis, long stallAfterMillis) {
        Map<Object, Pause> current = new HashMap<>();
        findings.stream().filter(finding -> PAUSES.contains(finding.kind())).forEach(finding -> {
            Pause known = standing.get(finding.identity());
            boolean goesOn = known != null
                    && finding.sinceMillis() - known.sinceMillis < Math.max(known.lastedMillis, SAME_BEGINNING_MILLIS);
            current.put(finding.identity(), known != null && goesOn ? known : new Pause(finding.sinceMillis()));
        });
        standing.values().stream()
                .filter(pause -> !current.containsValue(pause))
                .forEach(pause ->
                        pause.wordings.forEach(wording -> ended.merge(wording, pause.lastedMillis, Math::max)));
        standing = current;
        return findings.stream()
                .filter(finding -> isNews(finding, nowMillis, stallAfterMillis))
                .toList();
    }

    private boolean isNews(Finding finding, long nowMillis, long stallAfterMillis) {
        Pause pause = standing.get(finding.identity());
        if (pause == null) {
            return true;
        }
        Object wording = List.of(
                finding.identity(),
                COUNTS.matcher(Finding.withoutDurations(finding.message())).replaceAll(""));
        Long longest = ended.get(wording);
        pause.wordings.add(wording);
        pause.lastedMillis = nowMillis - pause.sinceMillis;
        pause.isTold |= longest == null || pause.lastedMillis > TIMES_LONGER * longest + stallAfterMillis;
        return pause.isTold;
    }
}
