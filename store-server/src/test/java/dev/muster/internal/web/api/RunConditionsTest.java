package dev.muster.internal.web.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Ranks;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RunConditionsTest {
    private static final StoreView.Run RUN = new StoreView.Run(
            1,
            "",
            StoreView.Phase.RUNNING,
            0,
            0L,
            null,
            null,
            4,
            0,
            0,
            IntStream.range(0, 4).mapToObj(RunConditionsTest::member).toList(),
            List.of(),
            List.of(),
            false,
            null,
            null,
            null);

    @Test
    void aHangFlagsTheAwaitedRankAndNobodyIsActive() {
        RunConditions conditions =
                new RunConditions(RUN, List.of(finding(Finding.Kind.STUCK_COLLECTIVE, 1, null, 2)), Set.of(), false);

        assertThat(conditions.ofRun()).isEqualTo("stuck");
        assertThat(ranges(conditions)).containsExactly(entry("flagged", "2"), entry("connected", "0-1,3"));
        assertThat(conditions.of(member(2))).isEqualTo(Condition.FLAGGED);
        assertThat(conditions.of(member(3))).isEqualTo(Condition.CONNECTED);
    }

    @Test
    void aRankThatSeveralFindingsNameIsShownOnce() {
        List<Finding> findings = List.of(
                finding(Finding.Kind.MISSING_RANK, 1, null, 4, 5, 6),
                finding(Finding.Kind.LOST_WORKER, 1, null, 5),
                finding(Finding.Kind.DUPLICATE_RANK, 1, null, 0));

        assertThat(ranges(new RunConditions(RUN, findings, Set.of(), false)))
                .containsExactly(
                        entry("duplicate", "0"), entry("lost", "5"), entry("missing", "4,6"), entry("active", "1-3"));
    }

    @Test
    void findingsOfSubgroupsAndOtherRunsNameNobodyHere() {
        List<Finding> findings = List.of(
                finding(Finding.Kind.MISSING_RANK, 1, "1", 0), finding(Finding.Kind.STUCK_COLLECTIVE, 2, null, 0));
        RunConditions conditions = new RunConditions(RUN, findings, Set.of(), false);

        assertThat(conditions.ofRun()).isEqualTo("running");
        assertThat(ranges(conditions)).containsExactly(entry("active", "0-3"));
    }

    @Test
    void theRanksOfAnAbsentNodeAreOutOfTouch() {
        assertThat(ranges(new RunConditions(RUN, List.of(), Set.of("node-1"), false)))
                .containsExactly(entry("out-of-touch", "2-3"), entry("active", "0-1"));
    }

    @Test
    void aSlowRankIsSingledOutAndNoRankIsActiveWithoutAQuorum() {
        List<Finding> slow = List.of(finding(Finding.Kind.SLOW_RANK, 1, null, 3));

        assertThat(ranges(new RunConditions(RUN, slow, Set.of(), false)))
                .containsExactly(entry("slow", "3"), entry("active", "0-2"));
        assertThat(ranges(new RunConditions(RUN, slow, Set.of(), true))).containsExactly(entry("out-of-touch", "0-3"));
    }

    private static StoreView.Connection member(int rank) {
        Worker worker = new Worker("10.0.0.1", 0, 100 + rank, rank, "node-" + rank / 2);
        return new StoreView.Connection(worker, StoreView.Role.MEMBER, StoreView.Standing.ACTIVE, 0, null);
    }

    private static Finding finding(Finding.Kind kind, long run, String group, int... ranks) {
        return new Finding(
                kind, new Finding.Place("job", run, group), "", "", "", Ranks.of(IntStream.of(ranks)), List.of(), 0);
    }

    private static Map<String, String> ranges(RunConditions conditions) {
        Map<String, String> ranges = new LinkedHashMap<>();
        conditions.groups().forEach((condition, group) -> ranges.put(condition, group.rankRanges()));
        return ranges;
    }
}
