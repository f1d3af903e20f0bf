package dev.muster.internal.explain.attempts;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Whose a job is, and what they call it. Its text is printable.
 *
 * @param user and {@code jobName} are null if unknown
 */
public record Owner(@Nullable String user, @Nullable String jobName) {
    public static final Owner UNKNOWN = new Owner(null, null);
    private static final int MOST_CHARS = 128;

    public Owner {
        user = shown(user);
        jobName = shown(jobName);
    }

    private static @Nullable String shown(@Nullable String text) {
        return text == null || text.isBlank() ? null : Text.cut(Text.printable(text.strip()), MOST_CHARS);
    }

    /** Such as {@code " (train.py, owner ml-team)"}, to follow a job's id. Empty if nothing is known. */
    public String inBrackets() {
        String known = Stream.of(jobName, user == null ? null : "owner " + user)
                .filter(Objects::nonNull)
                .collect(Collectors.joining(", "));
        return known.isEmpty() ? "" : " (" + known + ")";
    }

    public void writeTo(StateWriter out) {
        out.optional(user, out::unicode).optional(jobName, out::unicode);
    }

    public static Owner read(StateReader in) {
        return new Owner(in.optional(in::unicode), in.optional(in::unicode));
    }
}
