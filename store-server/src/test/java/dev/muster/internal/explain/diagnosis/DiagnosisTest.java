package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Departure;
import dev.muster.internal.core.runs.Duplicate;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Launch;
import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.core.store.StoreView.Wait;
import dev.muster.internal.core.store.StoreView.WaitKind;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Each test sets up one run in which everything happened at time 0, and looks at it later. */
class DiagnosisTest {
    private static final long STALL = 30_000;

    private final List<Connection> members = new ArrayList<>();
    private final List<Departure> seats = new ArrayList<>();
    private final List<Duplicate> duplicates = new ArrayList<>();
    private final List<Launch> launches = new ArrayList<>();
    private final List<Run> history = new ArrayList<>();
    private Integer worldSize;
    private Ending ending;
    private boolean causeReturned;
    private int peak = 4;

    private static Worker worker(Integer rank) {
        return new Worker("10.0.0.1", 4000 + (rank == null ? 0 : rank), rank == null ? null : 100 + rank, rank);
    }

    private static Wait waitFor(String key, WaitKind kind) {
        return new Wait(key, 1, kind, null, null, false, 0);
    }

    private static Wait addressOf(int rank, String group) {
        return new Wait("/cpu//0/" + rank, 1, WaitKind.GLOO_ADDRESS, group, rank, false, 0);
    }

    private void member(Integer rank, Standing standing, Wait wait) {
        members.add(new Connection(worker(rank), Role.MEMBER, standing, 0, wait));
    }

    private List<Finding> at(long now) {
        Run run = new Run(
                1,
                "",
                Phase.RUNNING,
                0,
                0L,
                ending,
                null,
                peak,
                0,
                0,
                members,
                seats,
                duplicates,
                causeReturned,
                null,
                null,
                null);
        StoreView snapshot = new StoreView(
                now,
                false,
                worldSize,
                members.size(),
                0,
                0,
                List.of(run),
                history,
                false,
                List.of(),
                launches,
                List.of());
        return Diagnosis.of("default", snapshot, STALL);
    }

    private Finding onlyAfterTheStall(Kind kind) {
        assertThat(at(STALL - 1)).isEmpty();
        assertThat(at(STALL)).extracting(Finding::kind).containsExactly(kind);
        assertThat(at(STALL).get(0).identity()).isEqualTo(at(9 * STALL).get(0).identity());
        return at(STALL).get(0);
    }

    @Test
    void silenceIsNoFinding() {
        member(0, Standing.ACTIVE, null);
        member(null, Standing.JOINED, null);
        assertThat(at(1000 * STALL)).isEmpty();
    }

    @Test
    void namesEveryGapAlthoughGlooAwaitsOneRankAtATime() {
        IntStream.of(0, 1, 3, 6).forEach(rank -> member(rank, Standing.ACTIVE, addressOf(2, null)));
        Finding finding = onlyAfterTheStall(Kind.MISSING_RANK);
        assertThat(finding.message())
                .isEqualTo("Ranks 2,4-5 have not joined. 4 workers (ranks 0-1,3,6) on 10.0.0.1 have waited up to 30s"
                        + " for them.");

        worldSize = 8;
        assertThat(at(STALL).get(0).ranks().first(9)).containsExactly(2, 4, 5, 7);
        assertThat(at(STALL).get(0).message()).endsWith("Of 8 workers, 4 have not come.");
    }

    @Test
    void doesNotMixASubgroupsRanksWithTheWorlds() {
        worldSize = 8;
        member(5, Standing.ACTIVE, addressOf(1, "2"));
        Finding finding = onlyAfterTheStall(Kind.MISSING_RANK);
        assertThat(finding.place().group()).isEqualTo("2");
        assertThat(finding.ranks().first(9)).containsExactly(1);
        assertThat(finding.message()).doesNotContain("have not come");
    }

    @Test
    void whileRankZeroCountsItsWorkersEveryWaitToFormIsOneFinding() {
        member(null, Standing.ACTIVE, waitFor("/init/", WaitKind.WORKER_COUNT));
        member(1, Standing.ACTIVE, addressOf(0, null));
        assertThat(onlyAfterTheStall(Kind.MISSING_RANK).ranks().first(9)).containsExactly(2);
        worldSize = 5;
        assertThat(onlyAfterTheStall(Kind.MISSING_RANK).ranks().first(9)).containsExactly(2, 3, 4);

        // A second worker of unknown rank may be any of those.
        member(null, Standing.ACTIVE, waitFor("/default_pg/0//cuda//0", WaitKind.NCCL_ID));
        Finding finding = onlyAfterTheStall(Kind.MISSING_RANK);
        assertThat(finding.ranks().isEmpty()).isTrue();
        assertThat(finding.message())
                .startsWith("3 workers (rank 1 and 2 more)")
                .endsWith("2 have not come.");
    }

    @Test
    void aProcessThatWaitsOnACloneIsNoSuspect() {
        member(0, Standing.ACTIVE, null);
        Worker clone = new Worker("10.0.0.1", 9999, 100, 0);
        members.add(new Connection(clone, Role.CLONE, Standing.ACTIVE, 0, waitFor("/x", WaitKind.OTHER)));
        member(1, Standing.ACTIVE, null);
        assertThat(onlyAfterTheStall(Kind.STALLED_WAIT).message())
                .endsWith("Connected but not waiting: rank 1 (10.0.0.1:4001, pid 101).");
    }

    @Test
    void aFencedRunsLossIsRememberedForAWhileOrUntilTheNextRun() {
        history.add(ended(7, 0));
        assertThat(at(0)).isEmpty();
        history.add(ended(8, 3));
        assertThat(at(Diagnosis.REMEMBERED_MILLIS - 1))
                .flatExtracting(Finding::workers)
                .containsExactly(worker(2));
        assertThat(at(Diagnosis.REMEMBERED_MILLIS)).isEmpty();
        history.add(ended(9, 0));
        assertThat(at(0)).isEmpty();
    }

    private static Run ended(long number, int fenced) {
        Ending left = new Ending(Ending.Reason.MEMBER_LEFT, 0, worker(2));
        return new Run(
                number,
                "",
                Phase.ENDED,
                0,
                null,
                left,
                0L,
                4,
                fenced,
                0,
                List.of(),
                List.of(),
                List.of(),
                false,
                null,
                null,
                null);
    }

    @Test
    void guessesNoRankUnderNccl() {
        member(null, Standing.ACTIVE, waitFor("/default_pg/0//cuda//0", WaitKind.NCCL_ID));
        Finding finding = onlyAfterTheStall(Kind.MISSING_RANK);
        assertThat(finding.ranks().isEmpty()).isTrue();
        assertThat(finding.message()).contains("10.0.0.1", "NCCL id that nobody has published");
    }

    @Test
    void anInitBarrierLacksRanksOnlyIfTheSizeIsKnown() {
        member(null, Standing.ACTIVE, waitFor("/store_based_barrier_key:1", WaitKind.INIT_BARRIER));
        onlyAfterTheStall(Kind.STALLED_WAIT);
        worldSize = 3;
        assertThat(onlyAfterTheStall(Kind.MISSING_RANK).message()).endsWith("Of 3 workers, 2 have not come.");
    }

    @Test
    void tenThousandWaitersOnNumberedKeysAreOneShortFinding() {
        IntStream.range(0, 10_000).forEach(i -> member(2 * i, Standing.ACTIVE, waitFor("/in/" + i, WaitKind.OTHER)));
        Finding finding = onlyAfterTheStall(Kind.STALLED_WAIT);
        assertThat(finding.workers()).hasSize(10_000);
        assertThat(finding.message())
                .contains("rank 2 waits for \"/in/1\"", "9992 other keys")
                .hasSizeLessThan(400);
    }

    @Test
    void unrelatedWaitsAreBoundedAndNoWaiterIsDropped() {
        IntStream.range(0, 26)
                .forEach(i -> member(i, Standing.ACTIVE, waitFor("/" + (char) ('a' + i), WaitKind.OTHER)));
        member(26, Standing.ACTIVE, null);
        assertThat(at(STALL)).hasSize(WaitDiagnosis.MOST_GROUPS + 1);
        assertThat(at(STALL)).flatExtracting(Finding::workers).hasSize(26);
    }

    @Test
    void aKeyCannotDriveATerminal() {
        member(0, Standing.ACTIVE, waitFor("/\033[2J\nx" + "y".repeat(8000), WaitKind.OTHER));
        assertThat(at(STALL).get(0).message()).contains("/\\x1b[2J\\x0ax").hasSizeLessThan(400);
    }

    @Test
    void staleWorkersShowAtOnceWithoutTheirClonesOrWaits() {
        ending = new Ending(Ending.Reason.MEMBER_LEFT, 0, worker(0));
        member(1, Standing.STALE, waitFor("/never", WaitKind.OTHER));
        members.add(new Connection(worker(1), Role.CLONE, Standing.STALE, 0, null));
        member(2, Standing.MOVED_ON, null);
        for (long now : List.of(0L, STALL)) {
            assertThat(at(now)).extracting(Finding::kind).containsExactly(Kind.STALE_WORKER);
            assertThat(at(now).get(0).workers()).containsExactly(worker(1));
        }
    }

    @Test
    void aDuplicateNamesBothAtOnce() {
        Worker second = new Worker("10.0.0.2", 5000, 77, 0);
        duplicates.add(new Duplicate(0, worker(0), second, 0));
        member(0, Standing.STALE, null);
        assertThat(at(0)).as("no advice to reap the first claimant").hasSize(1);
        Finding finding = at(0).get(0);
        assertThat(finding.workers()).containsExactly(worker(0), second);
        assertThat(finding.message()).contains("pid 100", "pid 77");
        assertThat(finding.advice()).contains("LOCAL_RANK");
    }

    @Test
    void anEmptySeatIsALostWorker() {
        seats.add(new Departure(worker(2), 0));
        assertThat(onlyAfterTheStall(Kind.LOST_WORKER).workers()).containsExactly(worker(2));
    }

    @Test
    void theFirstToLeaveIsLostUnlessItCameBack() {
        ending = new Ending(Ending.Reason.MEMBER_LEFT, 0, worker(3));
        member(1, Standing.DRAINING, null);
        assertThat(onlyAfterTheStall(Kind.LOST_WORKER).workers()).containsExactly(worker(3));
        causeReturned = true;
        assertThat(at(STALL)).isEmpty();
    }

    @Test
    void rankZeroMayOutlastItsPeers() {
        ending = new Ending(Ending.Reason.MEMBER_LEFT, 0, worker(1));
        member(0, Standing.DRAINING, null);
        assertThat(at(STALL)).isEmpty();
        peak = 2;
        onlyAfterTheStall(Kind.LOST_WORKER);
    }

    @Test
    void aLauncherIsBypassedOnlyOnceItHasStartedWorkersThatNeverCame() {
        List<Worker> agents = List.of(worker(null));
        StoreView.Nodes nodes = new StoreView.Nodes(null, Map.of(), 0, null);
        launches.add(new Launch("gathering", true, agents, null, false, false, nodes));
        launches.add(new Launch("served", true, agents, 0L, true, false, nodes));
        launches.add(new Launch("bypassing", true, agents, 0L, false, false, nodes));
        Finding finding = onlyAfterTheStall(Kind.STORE_BYPASSED);
        assertThat(finding.message()).contains("\"bypassing\"");
        assertThat(finding.advice()).contains("--adopt-workers");
    }

    @Test
    void refusalsAreGroupedByReasonNameTheirFlagAndClear() {
        List<RefusedClient> refusals = IntStream.range(0, 100)
                .mapToObj(i -> new RefusedClient(
                        "default", Refusal.VALUE_SIZE, new Worker("10.0.0." + i, 1, null, null), "too big", 2, 0, 0))
                .toList();
        List<Finding> findings = RefusalDiagnosis.of(refusals, Diagnosis.REMEMBERED_MILLIS - 1, false);
        assertThat(findings).hasSize(1);
        assertThat(findings.get(0).message()).contains("200 such refusals", "97 other hosts");
        assertThat(findings.get(0).advice()).contains("--max-value-size");
        assertThat(RefusalDiagnosis.of(refusals, Diagnosis.REMEMBERED_MILLIS, false))
                .isEmpty();
    }
}
