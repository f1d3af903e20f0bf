package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class DrainTest {
    private static final long SIGNAL_MILLIS = 1_000_000;
    private static final Duration HOUR = Duration.ofHours(1);
    private static final Duration IDLE = Duration.ofSeconds(30);
    private static final OptionalLong CONNECTED = OptionalLong.of(Long.MAX_VALUE);

    private final Drain drain = new Drain(SIGNAL_MILLIS, HOUR, IDLE);

    @Test
    void aServerWithNoRecentClientStopsAtOnce() {
        assertThat(drain.isOver(SIGNAL_MILLIS, OptionalLong.empty())).isTrue();
        assertThat(drain.isOver(SIGNAL_MILLIS, OptionalLong.of(SIGNAL_MILLIS - 30_000)))
                .isTrue();
    }

    @Test
    void aSignalInAGapWaitsOutTheRestOfTheIdleTime() {
        OptionalLong left = OptionalLong.of(SIGNAL_MILLIS - 500);

        assertThat(drain.isOver(SIGNAL_MILLIS, left)).isFalse();
        assertThat(drain.isOver(SIGNAL_MILLIS + 29_499, left)).isFalse();
        assertThat(drain.isOver(SIGNAL_MILLIS + 29_500, left)).isTrue();
    }

    @Test
    void eachGapGetsTheWholeIdleTime() {
        long left = SIGNAL_MILLIS;
        for (int round = 0; round < 10; round++) {
            assertThat(drain.isOver(left + 29_000, OptionalLong.of(left))).isFalse();
            left += 60_000;
            assertThat(drain.isOver(left, CONNECTED)).isFalse();
        }
        assertThat(drain.isOver(left + 30_000, OptionalLong.of(left))).isTrue();
    }

    @Test
    void theLimitEndsItWhateverTheClientsDo() {
        long limit = SIGNAL_MILLIS + HOUR.toMillis();

        assertThat(drain.isOver(limit - 1, CONNECTED)).isFalse();
        assertThat(drain.isOver(limit, CONNECTED)).isTrue();
        assertThat(drain.isOver(limit, OptionalLong.of(limit - 1))).isTrue();
        assertThat(new Drain(SIGNAL_MILLIS, Duration.ZERO, IDLE).isOver(SIGNAL_MILLIS, CONNECTED))
                .isTrue();
    }

    @Test
    void withNoIdleTimeItEndsWithTheLastClient() {
        Drain hasty = new Drain(SIGNAL_MILLIS, HOUR, Duration.ZERO);

        assertThat(hasty.isOver(SIGNAL_MILLIS + 5, CONNECTED)).isFalse();
        assertThat(hasty.isOver(SIGNAL_MILLIS + 5, OptionalLong.of(SIGNAL_MILLIS + 5)))
                .isTrue();
    }
}
