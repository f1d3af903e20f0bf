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

    public void writeTo(StateWriter out) {
        out.number(Double.doubleToLongBits(collectivesPerSecond))
                .number(lastMovedAtMillis)
                .number(atMillis);
    }

    public static Progress read(StateReader in) {
        return new Progress(Double.longBitsToDouble(in.number()), in.number(), in.number());
    }
}
