package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import org.jspecify.annotations.Nullable;

/**
 * What is shown of a run, and all that is remembered once it has ended.
 *
 * @param prefix empty for the default group, else the start of the foreign prefix under which the group lives
 * @param peakMembers the most members it had at once
 * @param fenced how many members were cut off by a fence
 */
public record RunSummary(
        long number,
        String prefix,
        long openedAtMillis,
        @Nullable Long formedAtMillis,
        @Nullable Ending ending,
        @Nullable Long goneAtMillis,
        int peakMembers,
        int fenced) {
    /**
     * The history is not charged to the budget, so prefixes are cut to this length, which is more than is ever shown.
     */
    public static final int LONGEST_PREFIX = 300;

    public RunSummary {
        prefix = prefix.substring(0, Math.min(prefix.length(), LONGEST_PREFIX));
    }

    public void writeTo(StateWriter out) {
        out.number(number).text(prefix).number(openedAtMillis).optional(formedAtMillis, out::number);
        out.optional(ending, why -> why.writeTo(out))
                .optional(goneAtMillis, out::number)
                .number(peakMembers)
                .number(fenced);
    }

    public static RunSummary read(StateReader in) {
        return new RunSummary(
                in.number(),
                in.text(),
                in.number(),
                in.optional(in::number),
                in.optional(() -> Ending.read(in)),
                in.optional(in::number),
                in.integer(),
                in.integer());
    }
}
