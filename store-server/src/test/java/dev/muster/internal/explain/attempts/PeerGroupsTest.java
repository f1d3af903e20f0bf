package dev.muster.internal.explain.attempts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.attempts.CommandState.Phase;
import dev.muster.internal.explain.attempts.CommandState.Standing;
import dev.muster.internal.explain.attempts.CommandState.Stillness;
import dev.muster.internal.explain.attempts.PeersState.Stage;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class PeerGroupsTest {
    private static final Standing RUNNING = Standing.FIRST;

    private PeerGroups groups = new PeerGroups();
    private final Map<String, PeersState> told = new HashMap<>();
    private final Map<String, RecoveryFlags> flags = new HashMap<>();

    @Test
    void peersAreWarnedOnlyOfEachOthersFlags() {
        flags.put("c", new RecoveryFlags(6000, 0));
        meet("a", "b");
        say("c", 2, RUNNING);
        assertThat(told.values()).allMatch(state -> state.flagWarning().isEmpty());

        say("c", 1, RUNNING);

        assertThat(told.get("b").flagWarning())
                .contains(
                        "node-a has no --hang-timeout and --restarts 3, but node-c has --hang-timeout 6s and no --restarts.");
    }

    @Test
    void nobodyStartsAgainUntilEveryPeerIsReady() {
        meet("a", "b", "c");

        say("b", 1, failed(Phase.ENDING));
        assertThat(told.get("a").stage()).isEqualTo(Stage.CALLED_OFF);
        say("a", 1, over(Phase.READY));
        say("b", 1, failed(Phase.READY));
        say("c", 1, over(Phase.ENDING));
        assertThat(List.of(told.get("a").stage(), told.get("a").awaited()))
                .containsExactly(Stage.ENDING, List.of("node-c"));
        say("c", 1, over(Phase.READY));

        assertThat(List.of(
                        told.get("a").stage(),
                        told.get("a").attempt(),
                        told.get("a").setback().host()))
                .containsExactly(Stage.READY, 1, "node-b");
    }

    @Test
    void aNodeThatStartsAheadOfTheOthersIsNotOutOfStep() {
        meet("a", "b");
        say("a", 1, over(Phase.READY));
        say("b", 1, failed(Phase.READY));

        say("a", 1, Standing.running(1, 1));

        assertThat(List.of(told.get("b").stage(), told.get("b").round())).containsExactly(Stage.RUNNING, 1);
    }

    @Test
    void commandsThatShareNoRunAreNotPeers() {
        meet("a", "b");
        say("x", 2, RUNNING);

        say("x", 2, failed(Phase.READY));

        assertThat(List.of(told.get("a").stage(), told.get("a").size())).containsExactly(Stage.RUNNING, 2);
    }

    @Test
    void aNewLeaderWaitsForThePeersThatItHasNotHeard() {
        meet("a", "b");
        groups = new PeerGroups();

        say("b", 1, failed(Phase.READY));
        assertThat(told.get("b").stage()).isEqualTo(Stage.CALLED_OFF);
        say("a", 0, over(Phase.READY));

        assertThat(told.get("b").stage()).isEqualTo(Stage.READY);
    }

    @Test
    void aLostNodeIsNamedUntilARunHasFormedWithoutIt() {
        meet("a", "b", "c");

        groups.gone("c");
        say("a", 1, RUNNING);
        assertThat(told.get("a").refusal()).contains("node-c has not returned");
        assertThat(told.get("a").stage()).isEqualTo(Stage.RUNNING);
        say("a", 2, RUNNING);

        assertThat(List.of(told.get("b").refusal(), told.get("b").size())).containsExactly("", 2);
    }

    @Test
    void aSpareNodeIsNotStillWhileOthersWork() {
        meet("a", "b");

        say("spare", 0, RUNNING.with(Stillness.OVERDUE));

        assertThat(told.get("spare").stillness()).isEqualTo(Stillness.MOVING);
    }

    @Test
    void theSpeakerKeepsItsPlaceOnlyIfItHasPostedAFailure() {
        meet("a", "b", "c");

        say("a", 1, over(Phase.QUIT));
        say("b", 1, failed(Phase.QUIT));

        assertThat(told.get("c").speakers()).containsExactly("b", "c");
    }

    private void meet(String... ids) {
        Stream.of(ids).forEach(id -> say(id, 1, RUNNING));
    }

    /** Both states go through their bytes. */
    private void say(String id, long run, Standing standing) {
        PeersState last = told.get(id);
        CommandState.Ties ties = new CommandState.Ties(
                run == 0 ? List.of() : List.of("run " + run),
                last == null ? "" : last.group(),
                last == null ? 0 : last.size(),
                run,
                run);
        groups.heard(
                "node-" + id,
                CommandState.of(new CommandState(
                                id,
                                Owner.UNKNOWN,
                                true,
                                true,
                                flags.getOrDefault(id, new RecoveryFlags(0, 3)),
                                ties,
                                standing)
                        .toBlob()));
        groups.review(false).forEach((command, state) -> told.put(command, PeersState.of(state.toBlob())));
    }

    private static Standing over(Phase phase) {
        return new Standing(phase, 0, 0, Stillness.MOVING, null, "");
    }

    private static Standing failed(Phase phase) {
        return new Standing(phase, 0, 1, Stillness.MOVING, new Setback("node-b", 1, null), "");
    }
}
