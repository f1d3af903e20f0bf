package dev.muster.internal.core.declared;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * How a run has gone so far.
 *
 * @param closed whether it takes no more ranks. Until then a replacement can undo a crash.
 */
public record RunResult(
        long number,
        int worldSize,
        Outcome outcome,
        boolean closed,
        @Nullable Incident firstFailure) {

    public enum Outcome {
        /** Every rank came, and none has failed. */
        COMPLETED,
        FAILED,
        STOPPED,
        /** Some rank never came. */
        UNFORMED;

        public String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }
}
