package dev.muster.internal.net.transport;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.slf4j.event.EventRecordingLogger;
import org.slf4j.event.SubstituteLoggingEvent;
import org.slf4j.helpers.SubstituteLogger;

class LogLimitTest {
    private static final long START = 1_000_000;

    private final Queue<SubstituteLoggingEvent> logged = new ArrayDeque<>();
    private final LogLimit limit = new LogLimit(
            new EventRecordingLogger(new SubstituteLogger("test", logged, false), logged), "tests", 5, 100);

    @Test
    void aBurstPassesAndThenOnlyATrickle() {
        assertThat(passed(20, START)).isEqualTo(5);
        assertThat(passed(20, START + 99)).isZero();
        assertThat(passed(20, START + 100)).isEqualTo(1);
        assertThat(passed(20, START + 86_400_000)).isEqualTo(5);
    }

    @Test
    void whatWasLeftOutIsToldButNotAtEveryLine() {
        passed(12, START);
        assertThat(logged).isEmpty();

        LongStream.rangeClosed(1, 50).forEach(step -> passed(3, START + step * 100));

        assertThat(logged)
                .singleElement()
                .satisfies(line -> assertThat(line.getArguments()).contains(7L));
    }

    private long passed(int lines, long nowMillis) {
        return LongStream.range(0, lines)
                .filter(line -> limit.allows(nowMillis))
                .count();
    }
}
