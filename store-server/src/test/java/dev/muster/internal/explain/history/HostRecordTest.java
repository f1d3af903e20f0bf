package dev.muster.internal.explain.history;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.causes.RootCause;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

class HostRecordTest {
    private final List<PastRun> runs = new ArrayList<>();

    @Test
    void aHostThatIsOftenAtFaultRanksAboveOneThatWasOnceInItsOnlyRun() {
        add(1, List.of("once"), "exception", "once");
        add(4, List.of("bad", "good"), "hang", "bad");
        add(4, List.of("bad", "good"), "signal", "bad");
        add(2, List.of("bad", "good"), null);

        assertThat(HostRecord.ranked(runs))
                .extracting(one -> List.of(one.host(), one.runs(), one.troubledRuns(), one.failures(), one.hangs())
                        .toString())
                .containsExactly("[bad, 10, 8, 4, 4]", "[once, 1, 1, 1, 0]", "[good, 10, 0, 0, 0]");
    }

    @Test
    void anErrorOnEveryHostOfAJobCountsAgainstNone() {
        add(1, List.of("a", "b"), "exception", "a", "b");

        assertThat(HostRecord.ranked(runs)).hasSize(2).allMatch(one -> one.troubledRuns() == 0);
    }

    @Test
    void aSlowRankCountsThoughItsRunCompleted() {
        runs.add(run(
                List.of("a", "b"),
                null,
                List.of(new PastRun.Note("slow-rank", "Rank 1 is slow.", "", 1, 2, List.of("b")))));

        assertThat(HostRecord.ranked(runs).get(0)).isEqualTo(new HostRecord("b", 1, 1, 0, 0, 1, 3L, "Rank 1 is slow."));
    }

    private void add(int times, List<String> hosts, String kind, String... culprits) {
        RootCause cause = kind == null ? null : new RootCause(kind, List.of(1), List.of(culprits), "why");
        runs.addAll(Collections.nCopies(times, run(hosts, cause, List.of())));
    }

    private static PastRun run(List<String> hosts, RootCause cause, List<PastRun.Note> findings) {
        return new PastRun(
                1, "job", 1, true, "", null, 2, 2, "failed", 1, 2L, 3, null, null, cause, findings, false, List.of(),
                null, null, hosts);
    }
}
