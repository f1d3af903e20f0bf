package dev.muster.internal.explain.history;

import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Text to look for in past runs.
 *
 * @param zone in which the reader is shown times, so that a date or time is found as it was shown. Null to look at none.
 */
public record Search(String text, @Nullable ZoneId zone) {
    private static final DateTimeFormatter CLOCK = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss", Locale.ROOT);
    /** A bare number is more likely a pid. */
    private static final Pattern PART_OF_A_TIME = Pattern.compile("\\d+[-:][\\d :-]*");

    public static boolean looksLikeATime(String text) {
        return PART_OF_A_TIME.matcher(text).matches();
    }

    /** As the page and the command line show it. */
    public static String clock(long millis, ZoneId zone) {
        return CLOCK.format(Instant.ofEpochMilli(millis).atZone(zone));
    }

    boolean finds(PastRun run) {
        ZoneId shownIn = zone;
        return run.mentions(text)
                || (shownIn != null
                        && looksLikeATime(text)
                        && run.times().anyMatch(millis -> clock(millis, shownIn).contains(text)));
    }
}
