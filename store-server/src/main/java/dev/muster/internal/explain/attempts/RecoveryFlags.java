package dev.muster.internal.explain.attempts;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.diagnosis.Phrases;

/**
 * The flags by which a {@code muster run} ends and restarts its own node's ranks.
 *
 * @param hangTimeoutMillis zero for never
 */
public record RecoveryFlags(long hangTimeoutMillis, int restarts) {
    /** For example {@code --hang-timeout 8m0s and no --restarts}. */
    String describe() {
        return (hangTimeoutMillis == 0 ? "no --hang-timeout" : "--hang-timeout " + Phrases.duration(hangTimeoutMillis))
                + " and " + (restarts == 0 ? "no --restarts" : "--restarts " + restarts);
    }

    void writeTo(StateWriter out) {
        out.number(hangTimeoutMillis).integer(restarts);
    }

    static RecoveryFlags read(StateReader in) {
        return new RecoveryFlags(in.number(), in.integer());
    }
}
