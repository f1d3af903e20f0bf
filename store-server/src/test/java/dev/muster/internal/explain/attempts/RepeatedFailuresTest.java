package dev.muster.internal.explain.attempts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.causes.RootCause;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RepeatedFailuresTest {
    private static final RepeatedFailures.Work NONE = new RepeatedFailures.Work(1, 4, 5000);

    private final RepeatedFailures repeats = new RepeatedFailures();

    @Test
    void oneErrorIsTheSameInWhicheverRankMeetsItFirst() {
        assertThat(repeats.isRepeat(
                        cause(
                                "exception",
                                "Rank 1 (a, pid 7) raised KeyError: 3. In all, ranks 0-1 failed in the same way."),
                        NONE))
                .isFalse();
        assertThat(repeats.isRepeat(cause("exception", "Rank 0 (b, pid 9) raised KeyError: 3."), NONE))
                .isTrue();
        assertThat(repeats.isRepeat(cause("exception", "Rank 0 (b, pid 9) raised KeyError: 4."), NONE))
                .isFalse();
    }

    @ParameterizedTest
    @CsvSource({
        "exception, 1, 5, 5000",
        "exception, 0, -1, 60000",
        "exception, 2, 1, 5000",
        "exception, 1, -1, 5000",
        "signal, 1, 0, 5000"
    })
    void anAttemptThatMayHaveGotSomewhereIsNoRepeatAndMakesNone(String kind, long runs, long collectives, long millis) {
        RootCause cause = cause(kind, "It failed.");
        RepeatedFailures.Work beforeInit = new RepeatedFailures.Work(0, -1, 5000);

        assertThat(Stream.of(beforeInit, new RepeatedFailures.Work(runs, collectives, millis), beforeInit, beforeInit)
                        .map(work -> repeats.isRepeat(cause, work)))
                .containsExactly(false, false, false, true);
    }

    private static RootCause cause(String kind, String message) {
        return new RootCause(kind, List.of(), List.of(), message);
    }
}
