package dev.muster.internal.node.hook;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class FollowOnErrorsTest {
    private static final String RESET =
            "RuntimeError: [gloo/pair.cc:598] Read error [10.0.0.7]:1: Connection reset by peer";

    @Test
    void anErrorOfTheRanksOwnIsReportedAtOnce() {
        assertThat(reportedAt("ValueError: boom", 500)).containsExactly(0L);
        assertThat(reportedAt("", 500)).containsExactly(0L);
    }

    @Test
    void aLostPeerIsReportedAfterItsCauseOrAfterASecond() {
        assertThat(reportedAt(RESET, 0)).containsExactly(0L);
        assertThat(reportedAt(RESET, 500)).containsExactly(500L);
        assertThat(reportedAt(RESET, Long.MAX_VALUE)).containsExactly(1000L);
    }

    private static List<Long> reportedAt(String error, long causeAtMillis) {
        long[] now = {0};
        List<Long> reports = new ArrayList<>();
        FollowOnErrors.report(
                error,
                () -> now[0] >= causeAtMillis,
                (task, millis) -> {
                    now[0] += millis;
                    task.run();
                },
                () -> reports.add(now[0]));
        return reports;
    }
}
