package dev.muster.internal.web.monitor;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.function.LongSupplier;

/**
 * One thread's wait for the answers of stores, which share one time limit. A pause of the whole process, as when its virtual
 * machine is moved, is no fault of theirs. So it waits in steps, and counts none for more than its length.
 */
public final class StoreWait {
    static final Duration LIMIT = Duration.ofSeconds(5);
    private static final long STEP_NANOS = Duration.ofMillis(500).toNanos();

    private final LongSupplier nanoClock;
    private long leftNanos = LIMIT.toNanos();

    public StoreWait() {
        this(System::nanoTime);
    }

    StoreWait(LongSupplier nanoClock) {
        this.nanoClock = nanoClock;
    }

    public <T> T await(Future<T> answer) throws TimeoutException {
        while (true) {
            long beganNanos = nanoClock.getAsLong();
            try {
                return answer.get(Math.min(leftNanos, STEP_NANOS), NANOSECONDS);
            } catch (TimeoutException e) {
                if (leftNanos <= STEP_NANOS) {
                    throw new TimeoutException("a store has not answered in " + LIMIT.toSeconds() + " s");
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new TimeoutException("interrupted while waiting for a store");
            } catch (ExecutionException e) {
                throw new IllegalStateException("a store failed to answer", e);
            } finally {
                leftNanos -= Math.min(nanoClock.getAsLong() - beganNanos, STEP_NANOS);
            }
        }
    }
}
