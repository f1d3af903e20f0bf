package dev.muster.internal.explain.attempts;

import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Finding;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Notices a job that fails in the same way twice running before it has got anywhere, as a restart would not help it. */
public final class RepeatedFailures {
    /** A barrier and DDP's constructor make this many, before the first step. */
    private static final long COLLECTIVES_OF_SETTING_UP = 4;
    /** A job that has worked for this long may have got somewhere without any collective. */
    private static final long LONG_ENOUGH_MILLIS = 60_000;
    /** Which rank met an error first, and how long the others waited, is chance. */
    private static final Pattern CHANCE =
            Pattern.compile("^Rank \\d+ \\([^)]*\\)|\\b[Pp]id \\d+|\\brun \\d+| In all, .*|0x\\p{XDigit}+");

    /**
     * What one attempt got done on this node.
     *
     * @param collectives the most that a rank was seen to begin, or negative if they cannot be counted
     * @param workedMillis without the hang that ended it
     */
    public record Work(long formedRuns, long collectives, long workedMillis) {}

    private @Nullable Object last;

    /** Call it for each attempt that fails. The cause is null if it is not known here. */
    public boolean isRepeat(@Nullable RootCause cause, Work work) {
        Object before = last;
        last = cause == null || mayHaveProgressed(cause, work)
                ? null
                : List.of(
                        cause.kind(),
                        CHANCE.matcher(Finding.withoutDurations(cause.message()))
                                .replaceAll(""));
        return last != null && last.equals(before);
    }

    private static boolean mayHaveProgressed(RootCause cause, Work work) {
        // A rank that is killed cannot give its last counts.
        boolean isUncounted =
                work.collectives < 0 || cause.is(RootCause.Kind.SIGNAL) || cause.is(RootCause.Kind.OUT_OF_MEMORY);
        return work.workedMillis >= LONG_ENOUGH_MILLIS
                || work.formedRuns > 1
                || work.collectives > COLLECTIVES_OF_SETTING_UP
                || (work.formedRuns > 0 && isUncounted);
    }
}
