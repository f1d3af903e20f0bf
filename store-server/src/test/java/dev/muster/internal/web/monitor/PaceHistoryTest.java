package dev.muster.internal.web.monitor;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class PaceHistoryTest {
    private static final long STEP = PaceHistory.STEP_MILLIS;
    private static final long START = 1000 * STEP;

    private final PaceHistory history = new PaceHistory(START);

    @Test
    void timeInWhichNothingWasKnownIsAGapAndNotZero() {
        history.note(40, START);
        history.note(Double.NaN, START + STEP);
        history.note(0, START + 3 * STEP);

        assertThat(history.plot("job", START + 3 * STEP).collectivesPerSecond()).containsExactly(40f, null, null, 0f);
    }

    @Test
    void onlyTheLastHourIsKeptAndNoOldPointComesRoundAgain() {
        history.note(40, START);
        history.noteStall(START, START + STEP);
        history.noteRestart(START + STEP);
        long later = START + PaceHistory.KEPT_MILLIS + 5 * STEP;

        history.note(2, later);

        PaceHistory.Plot plot = history.plot("job", later);
        assertThat(plot.collectivesPerSecond())
                .hasSize(240)
                .containsOnly(null, 2f)
                .endsWith(2f);
        assertThat(plot.stalls()).isEmpty();
        assertThat(plot.restartsAtMillis()).isEmpty();
    }

    @Test
    void aStallOrRestartThatIsSeenAgainIsMarkedOnce() {
        for (long now = START + 30_000; now <= START + 40_000; now += 1000) {
            history.noteStall(START + 100, now);
            history.noteRestart(START + 50);
        }
        history.noteStall(START + 50_000, START + 90_000);

        PaceHistory.Plot plot = history.plot("job", START + 90_000);
        assertThat(plot.stalls())
                .containsExactly(
                        new PaceHistory.Stall(START + 100, START + 40_000),
                        new PaceHistory.Stall(START + 50_000, START + 90_000));
        assertThat(plot.restartsAtMillis()).containsExactly(START + 50);
    }
}
