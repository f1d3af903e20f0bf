package dev.muster.internal.web.monitor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.host.telemetry.Telemetry;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class FindingLogTest {
    private final List<String> lines = new ArrayList<>();
    private final Telemetry telemetry = new Telemetry();
    private final FindingLog log = new FindingLog(lines::add, telemetry, finding -> {});

    private static Finding stalled(long run, String message, long since) {
        Finding.Place place = new Finding.Place("default", run, null);
        return new Finding(Kind.STALLED_WAIT, place, "", message, "Look.", Ranks.NONE, List.of(), since);
    }

    @Test
    void logsOnceWhileAFindingLastsOrFlickersAndAgainIfItBeginsAnew() {
        log.update(List.of(stalled(1, "30s.", 0)), 0);
        log.update(List.of(stalled(1, "31s.", 0)), 1000);
        assertThat(lines).containsExactly("stalled-wait in job default, run 1: 30s. Look.");
        log.update(List.of(), 2000);
        log.update(List.of(stalled(1, "33s.", 0)), 3000);
        assertThat(lines).hasSize(1);
        log.update(List.of(), 4000);
        log.update(List.of(stalled(1, "30s.", 4000)), 34_000);
        assertThat(lines).hasSize(2);
        assertThat(telemetry
                        .counters()
                        .counter("muster.findings.raised", "kind", "stalled-wait")
                        .count())
                .isEqualTo(2);
    }

    @Test
    void aFloodIsCountedButNotLogged() {
        List<Finding> flood =
                LongStream.range(0, 500).mapToObj(run -> stalled(run, "", 0)).toList();
        log.update(flood, 0);
        assertThat(lines).hasSize(FindingLog.MOST_LINES_A_MINUTE);
        assertThat(telemetry
                        .counters()
                        .counter("muster.findings.raised", "kind", "stalled-wait")
                        .count())
                .isEqualTo(500);
        log.update(flood, 60_000);
        assertThat(lines)
                .hasSize(FindingLog.MOST_LINES_A_MINUTE + 1)
                .last()
                .asString()
                .startsWith("440 more");
    }
}
