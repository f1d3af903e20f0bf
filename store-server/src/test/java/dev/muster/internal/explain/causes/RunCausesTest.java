package dev.muster.internal.explain.causes;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What no job on gloo can show: NCCL's ways to fail, and evidence that does not decide. */
class RunCausesTest {
    private static final int SIZE = 3;
    private static final String ABORTED = "it was killed by SIGABRT";
    private static final String PEER_CLOSED = "RuntimeError: Connection closed by peer";
    private static final String TIMED_OUT = "RuntimeError: Timed out waiting 5000ms for recv operation to complete";

    private final Map<RankId, Survey.Sighting> seen = new HashMap<>();
    private final Map<RankId, Survey.Sighting> departed = new HashMap<>();
    private final Set<Integer> finished = new HashSet<>();
    private Incident first;

    @Test
    void aRankThatTheWatchdogAbortsIsNotTheCause() {
        fails(at(0, Position.State.MAY_WAIT, 8, "step"), ABORTED);
        see(at(1, Position.State.WORKING, 7, "load"), at(2, Position.State.MAY_WAIT, 8, "step"));

        assertCause(
                "hang",
                List.of(1),
                "Rank 1 (node-1, pid 101) hung in load (train.py:4). Ranks 0,2 waited in step (train.py:4).");
    }

    @Test
    void aRankThatAbortsWhileItWorksIs() {
        fails(at(0, Position.State.WORKING, 8, "step"), ABORTED);

        assertCause("signal", List.of(0), "was killed by SIGABRT; last seen in step");
    }

    @ParameterizedTest
    @CsvSource({
        "nccl:broadcast, 16, Float, rank 1 began broadcast of 16 Float values",
        "nccl:all_reduce, 32, Float, rank 1 began all_reduce of 32 Float values",
        "nccl:all_reduce, 16, Half, rank 1 began all_reduce of 16 Half values"
    })
    void theRecorderShowsCollectivesThatDifferAtOneCount(String name, long elements, String type, String words) {
        fails(waitingIn(0, "nccl:all_reduce", 16, "Float", false), ABORTED);
        see(waitingIn(1, name, elements, type, false), waitingIn(2, "nccl:all_reduce", 16, "Float", false));

        assertCause("collective-mismatch", List.of(1), words);
    }

    @Test
    void sizesMayDifferInAnAllToAll() {
        fails(waitingIn(0, "nccl:all_to_all", 16, "Float", false), ABORTED);
        see(waitingIn(1, "nccl:all_to_all", 32, "Float", false), waitingIn(2, "nccl:all_to_all", 16, "Float", false));

        assertCause("unknown", List.of(), "does not show which rank");
    }

    @Test
    void aGpuThatHasNotReachedItsCollectiveIsNamed() {
        fails(waitingIn(0, "nccl:all_reduce", 16, "Float", true), ABORTED);
        see(waitingIn(1, "nccl:all_reduce", 16, "Float", false), waitingIn(2, "nccl:all_reduce", 16, "Float", true));

        assertCause("hang", List.of(1), "Rank 1 enqueued collective 8, but its GPU has not reached it.");
    }

    @Test
    void nobodyIsNamedIfTheOthersWereNotWatched() {
        first = new Incident(Exit.CRASHED, worker(0), 0, TIMED_OUT);

        assertCause("unknown", List.of(), "Rank 0 (node-0, pid 100) only gave up waiting.");
    }

    @Test
    void nobodyIsNamedIfTwoRanksStoodLevelInDifferentPlaces() {
        fails(at(0, Position.State.MAY_WAIT, 8, "step"), TIMED_OUT);
        see(at(1, Position.State.WORKING, 8, "load"), at(2, Position.State.WORKING, 8, "save"));

        assertCause("unknown", List.of(), "does not show which rank");
    }

    @Test
    void aHeldUpRankThatWakesToFindItsPeersGoneIsStillTheCause() {
        fails(at(0, Position.State.MAY_WAIT, 8, "step"), TIMED_OUT);
        see(at(1, Position.State.WORKING, 7, "load"), at(2, Position.State.MAY_WAIT, 8, "step"));
        departs(at(1, Position.State.MAY_WAIT, 8, "step"), PEER_CLOSED);

        assertCause("hang", List.of(1), "hung in load");
    }

    @ParameterizedTest
    @CsvSource({"CRASHED", "STOPPED"})
    void anOldSampleDoesNotHideWhatAPeerSaidOfAnAbort(Exit how) {
        CodeLine inCollective = new CodeLine("/lib/torch/distributed/distributed_c10d.py", 9, "all_reduce");
        fails(at(1, Position.State.WORKING, 0, inCollective), ABORTED);
        for (int peer : List.of(0, 2)) {
            see(at(peer, Position.State.WORKING, 0, "build"));
            departs(waitingIn(peer, "gloo:all_reduce", 16, "Float", false), how, PEER_CLOSED);
        }

        assertCause("signal", List.of(1), "if its tensor is smaller than a peer's.");
    }

    @Test
    void aRankAloneInACollectiveIsNotCalledTheCulprit() {
        CodeLine inCollective = new CodeLine("/lib/torch/distributed/distributed_c10d.py", 9, "barrier");
        finished.addAll(List.of(1, 2));
        fails(at(0, Position.State.WORKING, 9, inCollective), PEER_CLOSED);

        assertCause("collective-mismatch", List.of(), "Rank 0 (node-0, pid 100) was alone in a collective");
    }

    @Test
    void aRankThatOnlyNoticesAnotherModelIsNotNamed() {
        fails(
                at(2, Position.State.WORKING, 1, "wrap"),
                "RuntimeError: DDP expects same model across all ranks, but Rank 2 has 1 params");

        assertCause("collective-mismatch", List.of(), "need not be at fault");
    }

    @Test
    void aDownloadThatIsResetByItsPeerIsTheRanksOwnFailure() {
        fails(at(2, Position.State.WORKING, 8, "fetch"), "ConnectionResetError: [Errno 104] Connection reset by peer");

        assertCause("exception", List.of(2), "in fetch");
    }

    @ParameterizedTest
    @CsvSource({"7, unknown, may only have given up waiting", "8, exception, in poll"})
    void aTimeLimitOfTheProgramsOwnIsItsFaultOnlyIfNoPeerWasBehind(long peersCount, String kind, String words) {
        fails(at(0, Position.State.WORKING, 8, "poll"), "TimeoutError: no answer");
        see(at(1, Position.State.MAY_WAIT, 8, "step"), at(2, Position.State.WORKING, peersCount, "load"));

        assertCause(kind, peersCount == 8 ? List.of(0) : List.of(), words);
    }

    @ParameterizedTest
    @CsvSource({
        "RuntimeError: a peer failed",
        "RuntimeError: Another rank has raised an exception",
        "ValueError: stopping after an error on another worker"
    })
    void aRankThatPassesOnAPeersFailureIsNotTheCause(String error) {
        fails(at(0, Position.State.WORKING, 8, "step"), error);
        assertCause("unknown", List.of(), "another rank failed");

        departs(at(2, Position.State.WORKING, 8, "load"), "ValueError: bad batch");
        assertCause("exception", List.of(2), "bad batch");
    }

    @Test
    void anErrorThatOnlyMentionsOtherRanksIsTheRanksOwn() {
        fails(at(0, Position.State.WORKING, 8, "step"), "RuntimeError: my batch is larger than on other ranks");

        assertCause("exception", List.of(0), "my batch");
    }

    @Test
    void theStacksTellAFailureFromItsVictims() {
        fails(at(1, Position.State.WORKING, 7, "load"), "KeyError: 'label'");
        see(at(0, Position.State.WORKING, 2, "build"));
        departs(at(0, Position.State.MAY_WAIT, 8, "step"), PEER_CLOSED);

        assertThat(verdict().stacks())
                .extracting(stack -> stack.rankRanges() + " " + stack.note())
                .containsExactly("1 failed here", "0 timed out or lost a peer here");
    }

    @Test
    void aVerdictIsPrintableAndSurvivesItsBytes() {
        fails(at(2, Position.State.WORKING, 8, "a\033b"), "KeyError: \033[2J");

        assertThat(verdict().toString()).doesNotContain("\033");
        assertThat(Verdict.of(verdict().toBlob())).isEqualTo(verdict());
    }

    private void assertCause(String kind, List<Integer> ranks, String words) {
        RootCause cause = verdict().cause();
        assertThat(cause.message()).contains(words);
        assertThat(cause)
                .isEqualTo(new RootCause(
                        kind, ranks, ranks.stream().map(rank -> "node-" + rank).toList(), cause.message()));
    }

    private Verdict verdict() {
        List<Roster.Entry> seats = IntStream.range(0, SIZE)
                .mapToObj(rank -> new Roster.Entry(
                        rank,
                        worker(rank),
                        !departed.containsKey(new RankId(1, rank)),
                        finished.contains(rank),
                        false,
                        Declaration.Expectation.NONE))
                .toList();
        Roster roster = new Roster(
                new Declaration.Address("node-0:29500", ""), SIZE, SIZE, RunResult.Outcome.FAILED, first, seats, false);
        return RunCauses.of(new Evidence(
                1,
                roster,
                new Survey(seen, List.of(), Set.of()),
                new Survey(departed, List.of(), Set.of()),
                List.of(),
                List.of()));
    }

    private void see(Position... positions) {
        Arrays.stream(positions).forEach(one -> seen.put(new RankId(1, one.rank()), new Survey.Sighting(one, 0)));
    }

    private void fails(Position last, String error) {
        first = new Incident(Exit.CRASHED, worker(last.rank()), 0, error);
        departs(last, error);
    }

    private void departs(Position last, String error) {
        departs(last, Exit.CRASHED, error);
    }

    private void departs(Position last, Exit how, String error) {
        Clues clues =
                new Clues(0, "", "", List.of(), last.clues().operations(), new Clues.Fate(how, error, last.state()));
        departed.put(
                new RankId(1, last.rank()),
                new Survey.Sighting(
                        new Position(
                                1,
                                last.rank(),
                                Position.State.LEFT,
                                last.stillness(),
                                null,
                                last.counts(),
                                last.code(),
                                clues),
                        departed.size()));
    }

    private static Position waitingIn(int rank, String name, long elements, String type, boolean started) {
        return at(rank, Position.State.MAY_WAIT, 8, "step", new Clues.Operation("", 8, name, elements, type, started));
    }

    private static Position at(
            int rank, Position.State state, long count, String function, Clues.Operation... unfinished) {
        return at(rank, state, count, new CodeLine("/src/train.py", 4, function), unfinished);
    }

    private static Position at(
            int rank, Position.State state, long count, CodeLine site, Clues.Operation... unfinished) {
        return new Position(
                1,
                rank,
                state,
                new Position.Stillness(1, 20_000, 20_000),
                null,
                new Position.Counts(Map.of("", count), true),
                new Position.Code(site, List.of(site), false),
                new Clues(0, "", "", List.of(), List.of(unfinished), null));
    }

    private static Worker worker(int rank) {
        return new Worker("127.0.0.1", 0, 100 + rank, rank, "node-" + rank);
    }
}
