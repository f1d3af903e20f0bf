package dev.muster.internal.explain.positions;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;

/**
 * How fast a run goes.
 *
 * @param collectivesPerSecond the median of its ranks'
 * @param lastMovedAtMillis when any of them last began one, as far as was known at {@code atMillis}
 */
public record Progress(double collectivesPerSecond, long lastMovedAtMillis, long atMillis) {
    public long standstillMillis() {
        return Math.max(0, atMillis - lastMovedAtMillis);
    }

    /** For a job with several runs. It has stood still for as long as any of them has. */
    public Progress plus(Progress other) {
        return new Progress(
                collectivesPerSecond + other.collectivesPerSecond,
                Math.min(lastMovedAtMillis, other.lastMovedAtMillis),
                Math.min(atMillis, other.atMillis));
    }

    public void writeTo(StateWriter out) {
        out.number(Double.doubleToLongBits(collectivesPerSecond))
                .number(lastMovedAtMillis)
                .number(atMillis);
    }

    public static Progress read(StateReader in) {
        return new Progress(Double.longBitsToDouble(in.number()), in.number(), in.number());
    }
}
