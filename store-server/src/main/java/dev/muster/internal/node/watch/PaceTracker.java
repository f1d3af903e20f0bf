package dev.muster.internal.node.watch;

import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Remembers a few minutes of one rank's samples, and works out its {@link Pace}. It has no clock of its own.
 *
 * <p>Each glance is a letter: {@code a} at work, {@code w} waiting, {@code f} waiting to be fed by another rank, or
 * {@code u} unknown. It is a capital if a collective has begun since the glance before.
 */
final class PaceTracker {
    private static final long RATE_MILLIS = 15_000;
    private static final int FEWEST_GLANCES = 20;
    /** A rank that is fed for so much of its time serves the feeder, and is not slowed by it. */
    private static final int SERVING_PERCENT = 90;
    /** Pauses that take less of a window than this happen now and then, as saves do, and are left out. */
    private static final int STEADY_PERCENT = 45;

    private static final Pattern BEFORE_A_CAPITAL = Pattern.compile("(?=[A-Z])");

    /** @param begun collectives since the first sample */
    private record Moment(
            long atMillis,
            long begun,
            String glances,
            @Nullable CodeLine site) {}

    private final ArrayDeque<Moment> moments = new ArrayDeque<>();
    private final long firstAtMillis;
    private Map<String, Long> counts = Map.of();
    private long begun;
    private long movedAtMillis;

    PaceTracker(long nowMillis) {
        firstAtMillis = movedAtMillis = nowMillis;
    }

    void sampled(Sample sample, long nowMillis) {
        Map<String, Long> latest = Objects.requireNonNullElse(sample.counts(), Position.Counts.NONE)
                .byGroup();
        long more = latest.entrySet().stream()
                .mapToLong(
                        group -> Math.max(0, group.getValue() - counts.getOrDefault(group.getKey(), group.getValue())))
                .sum();
        counts = latest;
        begun += more;
        movedAtMillis = more > 0 ? nowMillis : movedAtMillis;
        String glances = sample.glances();
        // A glance counts only a few groups.
        if (more > 0 && !glances.isEmpty() && glances.equals(glances.toLowerCase(Locale.ROOT))) {
            glances = Phrases.capitalised(glances);
        }
        moments.add(new Moment(nowMillis, begun, glances, sample.code().site()));
        while (nowMillis - moments.element().atMillis > Pace.Horizon.LONG.millis()) {
            moments.remove();
        }
    }

    /** False for a backend or a release that counts no collectives. */
    boolean hasCounts() {
        return !counts.isEmpty();
    }

    /** @param ofHaunts null unless they are wanted */
    Pace pace(RankId rank, Pace.@Nullable Horizon ofHaunts, long nowMillis) {
        List<Integer> waits = Arrays.stream(Pace.Horizon.values())
                .flatMap(horizon -> IntStream.range(0, Pace.WINDOWS)
                        .mapToObj(
                                window -> waited(nowMillis - window * horizon.windowMillis(), horizon.windowMillis())))
                .toList();
        Moment from = between(nowMillis - RATE_MILLIS, nowMillis).findFirst().orElse(moments.getLast());
        long millis = moments.getLast().atMillis - from.atMillis;
        return new Pace(
                rank,
                millis == 0 ? 0 : (begun - from.begun) * 1000f / millis,
                nowMillis - movedAtMillis,
                waits,
                ofHaunts == null
                        ? List.of()
                        : haunts(between(nowMillis - ofHaunts.millis(), nowMillis)
                                .toList()));
    }

    private int waited(long untilMillis, long millis) {
        String glances =
                between(untilMillis - millis, untilMillis).map(Moment::glances).collect(Collectors.joining());
        List<String> stretches = List.of(BEFORE_A_CAPITAL.split(glances));
        if (untilMillis - millis / 2 < firstAtMillis
                || glances.length() < FEWEST_GLANCES
                || stretches.size() < 2
                || percentOf("u", glances) > 0
                || percentOf("f", glances) >= SERVING_PERCENT) {
            return Pace.UNKNOWN;
        }
        int[] lengths = stretches.stream().mapToInt(String::length).sorted().toArray();
        int longestStep = 2 * lengths[lengths.length * 3 / 4] + 1;
        String steps = stretches.stream()
                .filter(stretch -> stretch.length() <= longestStep)
                .collect(Collectors.joining());
        return percentOf(
                "wf", 100 * (glances.length() - steps.length()) < STEADY_PERCENT * glances.length() ? steps : glances);
    }

    /** A sample is taken just after a glance, which tells whether the rank was waiting. */
    private static List<Pace.Haunt> haunts(List<Moment> those) {
        return those.stream()
                .filter(moment -> moment.glances.toLowerCase(Locale.ROOT).endsWith("a"))
                .flatMap(moment -> Stream.ofNullable(moment.site))
                .collect(Collectors.groupingBy(site -> site, Collectors.counting()))
                .entrySet()
                .stream()
                .sorted(Comparator.comparing(site -> -site.getValue()))
                .limit(Pace.MOST_HAUNTS)
                .map(site -> new Pace.Haunt(site.getKey(), (int) (100 * site.getValue() / those.size())))
                .toList();
    }

    private Stream<Moment> between(long fromMillis, long untilMillis) {
        return moments.stream().filter(moment -> moment.atMillis > fromMillis && moment.atMillis <= untilMillis);
    }

    private static int percentOf(String letters, String glances) {
        return (int) (100
                * glances.chars()
                        .filter(letter -> letters.indexOf(Character.toLowerCase(letter)) >= 0)
                        .count()
                / glances.length());
    }
}
