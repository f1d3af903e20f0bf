package dev.muster.it.support;

import java.time.Duration;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

/** Waiting on conditions. */
public final class Wait {
    /** The upper bound of every wait. Only a failing test takes this long. */
    public static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("patience", 120));

    private Wait() {}

    /** As in {@code eventually().untilAsserted(() -> ...)}. */
    public static ConditionFactory eventually() {
        return eventually(null);
    }

    public static ConditionFactory eventually(String condition) {
        return Awaitility.await(condition)
                .dontCatchUncaughtExceptions()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Wait::pause)
                .atMost(PATIENCE);
    }

    /** It grows, as each look takes processor time from the job that is waited for. */
    private static Duration pause(int looks, Duration last) {
        return Duration.ofMillis(Math.min(20L * looks, 200));
    }
}
