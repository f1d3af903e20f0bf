package dev.muster.internal.net.transport;

import java.util.concurrent.TimeUnit;

/** Milliseconds since the epoch, advancing steadily from start-up: a step of the wall clock fires no timer. */
public final class Clock {
    private static final long START_MILLIS = System.currentTimeMillis();
    private static final long START_NANOS = System.nanoTime();

    private Clock() {}

    /** For lengths of time only. It is never set, and stands still while the machine is suspended. */
    public static long steadyMillis() {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    }

    public static long nowMillis() {
        return START_MILLIS + (System.nanoTime() - START_NANOS) / 1_000_000;
    }
}
