package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CollectiveDiagnosisTest {
    private static final long NOW = 1_000_000;
    private static final long LONG = 45_000;

    private final Map<Integer, Position> positions = new TreeMap<>();
    private final Set<Integer> onStore = new HashSet<>();
    private int size = 8;
    private boolean exact = true;

    @Test
    void aSkippedCollectiveNamesTheRankAndWhereItIs() {
        inCall(0, 6, "barrier", 12);
        put(7, Position.State.WORKING, null, LONG, Map.of("", 11L));

        Finding finding = finding();

        assertThat(finding.message())
                .isEqualTo(
                        "Ranks 0-6 have waited 45s in barrier (train.py:88). Rank 7 on node-b is 1 collective behind, in load_shard (data.py:31).");
        assertThat(finding.ranks()).hasToString("rank 7");
        assertThat(finding.workers()).containsExactly(worker(7));
        assertThat(finding.sinceMillis()).isEqualTo(NOW - LONG);
        assertThat(CollectiveDiagnosis.of("job", view(), survey(), LONG + 1)).isEmpty();
    }

    @Test
    void countsThatIncludeSendsGiveNoNumberAboveOne() {
        exact = false;
        inCall(0, 6, "barrier", 12);
        put(7, Position.State.WORKING, null, LONG, Map.of("", 3L));

        assertThat(finding().message()).endsWith("Rank 7 on node-b is behind, in load_shard (data.py:31).");
    }

    @ParameterizedTest
    @CsvSource({"11, 13, 11", "40, 13, 13", "40, 13, 12", "12, 12, 12"})
    void sendsThatSkewTheCountsNeverMakeAWaiterLate(long slow, long some, long others) {
        exact = false;
        put(0, Position.State.WORKING, null, LONG, Map.of("", slow));
        IntStream.range(1, 8)
                .forEach(rank ->
                        put(rank, Position.State.IN_BACKWARD, null, LONG, Map.of("", rank < 3 ? some : others)));

        assertThat(finding().message())
                .startsWith("Ranks 1-7 have waited 45s for a collective, in step (train.py:88). Rank 0 on");
        assertThat(finding().ranks()).hasToString("rank 0");
    }

    @Test
    void aBackwardPassInASubgroupWaitsForNoOutsider() {
        exact = false;
        IntStream.range(0, 8).forEach(rank -> put(rank, Position.State.WORKING, null, LONG, Map.of("", 1L)));
        put(0, Position.State.IN_BACKWARD, null, LONG, Map.of("", 9L, "1", 5L));
        put(1, Position.State.WORKING, null, LONG, Map.of("", 9L, "1", 4L));

        assertThat(finding().ranks()).hasToString("rank 1");
    }

    @Test
    void underNcclTheCountsAloneShowWhoWaits() {
        IntStream.range(0, 7)
                .forEach(rank -> put(rank, Position.State.MAY_WAIT, null, LONG, Map.of("", 20L, "tp", 9L)));
        put(7, Position.State.MAY_WAIT, null, LONG, Map.of("", 20L, "tp", 6L));

        assertThat(finding().message())
                .isEqualTo(
                        "Ranks 0-6 have waited 45s for a collective of group tp, in step (train.py:88). Rank 7 on node-b is 3 collectives behind, in step (train.py:88).");
    }

    @Test
    void aLongKernelOnEveryRankIsNoFinding() {
        IntStream.range(0, 8).forEach(rank -> put(rank, Position.State.MAY_WAIT, null, LONG, Map.of("", 20L)));

        assertThat(findings()).isEmpty();
    }

    @Test
    void ranksThatAreLevelWithAnOddOneAreNotCalledLate() {
        inCall(0, 0, "barrier", 20);
        IntStream.range(1, 8).forEach(rank -> put(rank, Position.State.MAY_WAIT, null, LONG, Map.of("", 20L)));

        assertThat(finding().message())
                .isEqualTo(
                        "Rank 0 has waited 45s in barrier (train.py:88). Ranks 1-7 have waited 45s for a collective, in step (train.py:88). They wait for each other.");
        assertThat(finding().ranks()).hasToString("ranks 0-7");
    }

    @Test
    void aRankThatHasBegunTheCollectiveIsNotNamedBesideOneThatHasNot() {
        inCall(0, 5, "all_reduce", 12);
        put(6, Position.State.WORKING, null, LONG, Map.of("", 12L));
        put(7, Position.State.WORKING, null, LONG, Map.of("", 11L));

        assertThat(finding().ranks()).hasToString("rank 7");
    }

    @Test
    void aChainOfGroupsLeadsToTheOneRankThatWaitsForNobody() {
        inCall(0, 5, "barrier", 12);
        put(
                6,
                Position.State.IN_CALL,
                new Position.Call("all_reduce", "3", List.of(6, 7)),
                LONG,
                Map.of("", 11L, "3", 2L));
        put(7, Position.State.WORKING, null, LONG, Map.of("", 11L, "3", 1L));

        assertThat(finding().message()).contains("Rank 6 has waited 45s in all_reduce of group 3");
        assertThat(finding().ranks()).hasToString("rank 7");
    }

    @Test
    void waitingForRanksThatMakeProgressIsNoFinding() {
        inCall(0, 5, "barrier", 12);
        put(6, Position.State.WORKING, null, 0, Map.of("", 11L, "3", 900L));
        put(
                7,
                Position.State.IN_CALL,
                new Position.Call("all_reduce", "3", List.of(6, 7)),
                0,
                Map.of("", 11L, "3", 901L));

        assertThat(findings()).isEmpty();
    }

    @Test
    void aServerThatReceivesFromAnyRankIsNoFindingWhileOneWorks() {
        put(0, Position.State.IN_CALL, new Position.Call("recv", "", List.of()), LONG, Map.of("", 1L));
        IntStream.range(1, 8)
                .forEach(rank -> put(rank, Position.State.WORKING, null, rank == 1 ? 0 : LONG, Map.of("", 1L)));

        assertThat(findings()).isEmpty();
    }

    @Test
    void aCollectiveThatNobodyMissesIsReportedOnlyOnceAllHaveWaited() {
        inCall(0, 6, "all_reduce", 12);
        put(7, Position.State.IN_CALL, new Position.Call("all_reduce", "", List.of()), 100, Map.of("", 12L));
        assertThat(findings()).isEmpty();

        inCall(7, 7, "all_reduce", 12);
        assertThat(finding().message())
                .isEqualTo("Ranks 0-7 have waited 45s in all_reduce (train.py:88). No rank is missing from it.");
    }

    @Test
    void aWaitForAKeyIsLeftToItsOwnFinding() {
        inCall(0, 6, "new_group", 12);
        IntStream.range(0, 7).forEach(onStore::add);
        put(7, Position.State.WORKING, null, LONG, Map.of("", 12L));

        assertThat(findings()).isEmpty();
    }

    @Test
    void aRankOfWhichNothingIsKnownIsMentionedButNotBlamed() {
        inCall(0, 6, "barrier", 12);

        assertThat(finding().message()).endsWith("Rank 7 on node-b has sent no word.");
        assertThat(finding().ranks()).hasToString("ranks 0-6");
    }

    @Test
    void textFromRanksIsPrintableAndManyPlacesMakeAShortMessage() {
        size = 10_000;
        IntStream.range(0, size)
                .forEach(rank -> put(
                        rank,
                        Position.State.IN_CALL,
                        new Position.Call("\033[2J", "g" + rank, List.of(rank)),
                        LONG,
                        Map.of()));

        assertThat(finding().message())
                .contains("\\x1b[2J", "9996 more ranks wait elsewhere.")
                .hasSizeLessThan(500);
    }

    @Test
    void tenThousandRanksInThreePlacesAreThreeStacksWithTheOddOneFirst() {
        size = 10_000;
        inCall(0, 8999, "barrier", 12);
        inCall(9000, 9999, "all_reduce", 12);
        put(7, Position.State.WORKING, null, LONG, Map.of("", 11L));

        assertThat(FoldedStack.of(view(), survey()))
                .extracting(stack -> Ranks.of(stack.workers()) + " " + stack.call() + " "
                        + stack.code().stack().get(0).function())
                .containsExactly(
                        "rank 7 null load_shard", "ranks 9000-9999 all_reduce step", "ranks 0-6,8-8999 barrier step");
    }

    @Test
    void ofTwoRanksTheStackOfTheOneThatWaitsInItsBackwardPassComesLast() {
        size = 2;
        put(0, Position.State.IN_BACKWARD, null, LONG, Map.of("", 12L));
        put(1, Position.State.WORKING, null, LONG, Map.of("", 11L));

        assertThat(FoldedStack.of(view(), survey()))
                .extracting(stack -> Ranks.of(stack.workers()).toString())
                .containsExactly("rank 1", "rank 0");
    }

    @Test
    void aHangLastsAsLongAsARankHasWaitedForOneThatBeganNothing() {
        inCall(0, 6, "barrier", 12);
        put(7, Position.State.WORKING, null, LONG + 5000, Map.of("", 11L));

        assertThat(hangMillis()).isEqualTo(LONG);
        assertThat(HangLength.of(view(), 1, survey(), LONG + 1)).isZero();
    }

    @Test
    void onlyTheLatestPauseCountsOfARankThatWorksInAnotherGroup() {
        inCall(0, 6, "barrier", 12);
        put(7, Position.State.WORKING, null, 31_000, Map.of("", 11L, "eval", 900L));

        assertThat(hangMillis()).isEqualTo(31_000);
    }

    @Test
    void ranksThatAllComputeAtOneLineHaveNotHung() {
        IntStream.range(0, 8).forEach(rank -> put(rank, Position.State.MAY_WAIT, null, LONG, Map.of("", 20L)));

        assertThat(hangMillis()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"45000, 45000", "100, 0"})
    void aWaitForAKeyIsAHangOnlyWhileNoRankBeginsCollectives(long othersStillMillis, long expected) {
        IntStream.range(1, 8)
                .forEach(rank -> put(rank, Position.State.WORKING, null, othersStillMillis, Map.of("", 20L)));
        put(0, Position.State.WORKING, null, LONG, Map.of("", 20L));
        onStore.add(0);

        assertThat(hangMillis()).isEqualTo(expected);
    }

    private long hangMillis() {
        return HangLength.of(view(), 1, survey(), 30_000);
    }

    private void inCall(int first, int last, String call, long count) {
        IntStream.rangeClosed(first, last)
                .forEach(rank -> put(
                        rank, Position.State.IN_CALL, new Position.Call(call, "", List.of()), LONG, Map.of("", count)));
    }

    private void put(int rank, Position.State state, Position.Call call, long stillMillis, Map<String, Long> counts) {
        CodeLine site = state == Position.State.WORKING
                ? new CodeLine("/src/data.py", 31, "load_shard")
                : new CodeLine("/src/train.py", 88, "step");
        positions.put(
                rank,
                new Position(
                        1,
                        rank,
                        state,
                        new Position.Stillness(1, stillMillis, stillMillis),
                        call,
                        new Position.Counts(counts, exact),
                        new Position.Code(site, List.of(site), false)));
    }

    private Finding finding() {
        assertThat(findings()).hasSize(1);
        return findings().get(0);
    }

    private List<Finding> findings() {
        return CollectiveDiagnosis.of("job", view(), survey(), 30_000);
    }

    private Survey survey() {
        return new Survey(
                positions.values().stream()
                        .collect(Collectors.toMap(one -> new RankId(1, one.rank()), one -> Survey.NONE.date(one, NOW))),
                List.of(),
                Set.of());
    }

    private StoreView view() {
        List<Roster.Entry> seats = IntStream.range(0, size)
                .mapToObj(
                        rank -> new Roster.Entry(rank, worker(rank), true, false, false, Declaration.Expectation.NONE))
                .toList();
        StoreView.Wait wait = new StoreView.Wait("key", 1, StoreView.WaitKind.OTHER, null, null, false, 0);
        List<StoreView.Connection> members = seats.stream()
                .map(seat -> new StoreView.Connection(
                        seat.worker(),
                        StoreView.Role.MEMBER,
                        StoreView.Standing.ACTIVE,
                        0,
                        onStore.contains(seat.rank()) ? wait : null))
                .toList();
        Roster roster = new Roster(
                new Declaration.Address("node-a:29500", ""),
                size,
                size,
                RunResult.Outcome.COMPLETED,
                null,
                seats,
                false);
        StoreView.Run run = new StoreView.Run(
                1,
                "",
                StoreView.Phase.RUNNING,
                0,
                0L,
                null,
                null,
                size,
                0,
                0,
                members,
                List.of(),
                List.of(),
                false,
                null,
                null,
                roster);
        return new StoreView(
                NOW, true, null, size, 0, 0, List.of(run), List.of(), false, List.of(), List.of(), List.of());
    }

    private static Worker worker(int rank) {
        return new Worker("127.0.0.1", 0, 100 + rank, rank, rank < 4 ? "node-a" : "node-b");
    }
}
