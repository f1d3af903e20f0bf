package dev.muster.internal.cli;

import java.time.Duration;
import java.util.OptionalLong;

/**
 * Decides when a server that was told to stop may go. An empty store does not prove that its job is over: between
 * {@code destroy_process_group} and the next init, a job has no connection at all.
 */
final class Drain {
    private final long beganMillis;
    private final long limitMillis;
    private final long idleMillis;

    Drain(long beganMillis, Duration limit, Duration idle) {
        this.beganMillis = beganMillis;
        this.limitMillis = limit.toMillis();
        this.idleMillis = idle.toMillis();
    }

    /** @param lastClientMillis when a client was last here: later than now while one is, and empty if none ever was */
    boolean isOver(long nowMillis, OptionalLong lastClientMillis) {
        return nowMillis - beganMillis >= limitMillis
                || lastClientMillis.isEmpty()
                || nowMillis - lastClientMillis.getAsLong() >= idleMillis;
    }
}
