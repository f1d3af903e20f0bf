package dev.muster.internal.web.monitor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;

class StoreWaitTest {
    private long nowNanos;
    private Duration nextPause = Duration.ZERO;
    private final StoreWait wait = new StoreWait(() -> nowNanos);

    @Test
    void aStoreThatWasPausedWithTheWholeProcessIsNotLate() throws TimeoutException {
        nextPause = Duration.ofSeconds(19);

        assertThat(wait.await(answerAfter(Duration.ofMillis(1)))).isEqualTo("answer");
        assertThat(wait.await(answerAfter(Duration.ofSeconds(4)))).isEqualTo("answer");
    }

    @Test
    void aStuckStoreIsGivenUpAfterFiveSeconds() {
        assertThatThrownBy(() -> wait.await(answerAfter(Duration.ofHours(1))))
                .isInstanceOf(TimeoutException.class)
                .hasMessage("a store has not answered in 5 s");
        assertThat(Duration.ofNanos(nowNanos)).hasSeconds(5);
    }

    @Test
    void storesShareTheLimit() throws TimeoutException {
        wait.await(answerAfter(Duration.ofMillis(3200)));

        assertThatThrownBy(() -> wait.await(answerAfter(Duration.ofSeconds(2)))).isInstanceOf(TimeoutException.class);
        assertThat(Duration.ofNanos(nowNanos)).hasSeconds(5);
    }

    /** Waiting for it moves the clock. It makes no progress during a pause. */
    private Future<String> answerAfter(Duration work) {
        return new CompletableFuture<>() {
            private long leftNanos = work.toNanos();

            @Override
            public String get(long timeout, TimeUnit unit) throws TimeoutException {
                long workedNanos = nextPause.isZero() ? Math.min(leftNanos, unit.toNanos(timeout)) : 0;
                nowNanos += nextPause.toNanos() + workedNanos;
                nextPause = Duration.ZERO;
                leftNanos -= workedNanos;
                if (leftNanos > 0) {
                    throw new TimeoutException();
                }
                return "answer";
            }
        };
    }
}
