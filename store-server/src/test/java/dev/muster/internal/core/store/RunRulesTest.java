package dev.muster.internal.core.store;

import static dev.muster.internal.testing.Rig.NCCL_ID;
import static dev.muster.internal.testing.Rig.address;
import static dev.muster.internal.testing.Rig.formGloo;
import static dev.muster.internal.testing.Rig.formNccl;
import static java.util.concurrent.TimeUnit.DAYS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.core.store.StoreView.Standing;
import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Rig;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The rules of docs/internals/runs.md, one at a time. */
class RunRulesTest {
    private final Rig rig = new Rig();

    @Test
    void aRunIsShownFromItsFirstFormationKey() {
        Client rank = rig.worker();
        rank.has("/exception_dump");
        assertThat(rig.runs()).isEmpty();
        rank.set(address(0), "job");
        assertThat(rig.events).containsExactly(new RunEvent.Opened(1, "", new Worker("10.0.0.2", 1, rank.pid, 0)));
    }

    @Test
    void aCloneFollowsItsProcessIntoAClosedRunAndLeavesNoTrace() {
        List<Client> old = formGloo("old", rig.workers(2));
        Client early = rig.client(old.get(0).pid);
        early.expect(address(1), "old");
        early.close();
        assertThat(rig.endings()).isEmpty();

        formGloo("new", rig.workers(2));
        rig.client(old.get(0).pid).expect(address(1), "old");
    }

    @Test
    void aSecondStoreLeavesNoTraceThoughACloneFollowedIt() {
        Client main = rig.worker();
        Client second = rig.client(main.pid).counted();
        formGloo("job", List.of(rig.client(main.pid), rig.worker()));
        second.close();

        rig.worker().expect(address(0), "job");
        assertThat(rig.endings()).isEmpty();
    }

    @Test
    void aRankThatLeavesBeforeAnyExchangeTakesItsAddressAlongThoughItsCloneLingers() {
        Client peer = rig.worker();
        Client crashing = rig.worker();
        crashing.set(address(1), "dead");
        rig.client(crashing.pid).has("/exception_dump");
        crashing.close();

        formGloo("job", List.of(peer, rig.worker()));
        assertThat(rig.endings()).isEmpty();
    }

    @Test
    void aSlowRankReadsItsOwnRunWhileAFastOneStartsTheNext() {
        List<Client> ranks = rig.workers(2);
        ranks.get(0).set(address(0), "first");
        ranks.get(1).set(address(1), "first");
        ranks.get(0).expect(address(1), "first");
        ranks.get(0).set(address(0), "second");

        ranks.get(1).expect(address(0), "first");
        ranks.get(1).set(address(1), "second");
        ranks.get(1).expect(address(0), "second");
        assertThat(rig.endings()).containsExactly(Reason.REINITIALISED);
    }

    @Test
    void newcomersThatHaveNotActedMoveWithTheOneThatShowsTheRestart() {
        formNccl("old", rig.workers(2));
        formNccl("new", rig.workers(3));
        assertThat(rig.endings()).containsExactly(Reason.SUPERSEDED);
        assertThat(rig.runs()).extracting(StoreView.Run::peakMembers).containsExactly(2, 3);
    }

    @Test
    void aProcessThatAsksAgainForItsIdIsHeldUntilRankZeroStartsTheNextRun() {
        List<Client> ranks = formNccl("first", rig.workers(2));
        Client again = rig.client(ranks.get(1).pid).counted();
        assertThat(again.await(NCCL_ID)).isFalse();
        rig.pass(10_000 - 1);

        rig.client(ranks.get(0).pid).counted().set(NCCL_ID, "second");

        assertThat(again.woke()).isTrue();
        assertThat(again.get(NCCL_ID)).isEqualTo("second");
    }

    @Test
    void ifNoneStartsItIsAnotherRankWithTheSamePid() {
        List<Client> ranks = formNccl("job", rig.workers(2));
        Client twin = rig.client(ranks.get(1).pid).counted();
        twin.await(NCCL_ID);
        rig.pass(10_000);
        assertThat(twin.woke()).isTrue();
        assertThat(twin.get(NCCL_ID)).isEqualTo("job");
        assertThat(rig.endings()).isEmpty();
    }

    @Test
    void aKnownSizeHoldsWaitsUntilAllHaveJoinedAndSendsOneMoreToTheNextRun() {
        Rig sized = new Rig(3, 0, false);
        sized.worker().set(NCCL_ID, "old");
        Client second = sized.worker();
        assertThat(second.await(NCCL_ID)).isFalse();
        sized.client(second.pid).has("/exception_dump");
        assertThat(second.woke()).as("a clone does not count").isFalse();
        sized.worker().expect(NCCL_ID, "old");
        assertThat(second.woke()).isTrue();

        assertThat(sized.worker().await(NCCL_ID)).isFalse();
        assertThat(sized.endings()).containsExactly(Reason.WORLD_FULL);
    }

    @Test
    void leftoversDrainUntilANewerRunHasExchanged() {
        formGloo("old", rig.workers(3)).get(2).close();
        Client stray = rig.worker();
        stray.set(address(0), "new");
        rig.pass(DAYS.toMillis(1));
        assertThat(rig.states()).as("one stray rank").startsWith(Phase.DRAINING);

        Client peer = rig.worker();
        peer.set(address(1), "new");
        peer.expect(address(0), "new");
        assertThat(rig.runs().get(0).members())
                .extracting(StoreView.Connection::standing)
                .containsOnly(Standing.STALE);
    }

    @Test
    void leftoversWithoutPidsGetAGrace() {
        formGloo("old", List.of(rig.client(null).counted(), rig.client(null).counted()))
                .get(0)
                .close();
        formGloo("new", List.of(rig.client(null).counted(), rig.client(null).counted()));
        rig.pass(Rig.STALE_GRACE_MILLIS - 1);
        assertThat(rig.states()).containsExactly(Phase.DRAINING, Phase.RUNNING);
        rig.pass(1);
        assertThat(rig.states()).containsExactly(Phase.STALE, Phase.RUNNING);
    }

    @Test
    void aStaleWorkerCannotTouchTheNewerRun() {
        List<Client> old = formGloo("old", rig.workers(3));
        old.get(2).close();
        List<Client> current = formGloo("new", rig.workers(2));
        old.get(0).set("/default_pg/0//step", "old");
        old.get(1).set(address(1), "old again");

        assertThat(old.get(1).fenced).isTrue();
        assertThat(current.get(0).has("/default_pg/0//step")).isFalse();
        current.get(0).expect(address(1), "new");
        assertThat(rig.states()).containsExactly(Phase.STALE, Phase.RUNNING);
    }

    @Test
    void aGroupUnderAPrefixHasRunsOfItsOwn() {
        formGloo("job", rig.workers(2));
        for (String helper : List.of("first", "second")) {
            rig.worker().set("/AsyncCheckpointProcess//0//cpu//0/0", helper);
        }
        assertThat(rig.runs())
                .filteredOn(run -> run.prefix().isEmpty())
                .singleElement()
                .matches(run -> run.ending() == null);
        assertThat(rig.runs()).filteredOn(run -> !run.prefix().isEmpty()).hasSize(2);
    }

    @Test
    void aRestartCountTellsAttemptsApartBeforeAnyKeyRepeats() {
        String id = "//worker/attempt_%d/default_pg/0//cuda//0";
        rig.client(null).counted().set(id.formatted(0), "old");
        rig.client(null).counted().await(id.formatted(1));
        assertThat(rig.endings()).containsExactly(Reason.SUPERSEDED);
    }

    @Test
    void theHistoryKeepsOnlyTheStartOfALongPrefix() {
        Client client = rig.client();
        client.set("/" + "p".repeat(60_000) + "/0//cpu//0/0", "address");
        client.close();
        assertThat(rig.driver.view().history().get(0).prefix()).hasSize(RunSummary.LONGEST_PREFIX);
    }

    @Test
    void theHistoryIsBounded() {
        for (int job = 0; job <= Runs.MOST_HISTORY; job++) {
            assertThat(rig.driver.view().historyCut()).isFalse();
            formGloo("job", rig.workers(2)).forEach(Client::close);
        }
        assertThat(rig.driver.view().history()).hasSize(Runs.MOST_HISTORY);
        assertThat(rig.driver.view().historyCut()).isTrue();
        assertThat(rig.driver.store().usedBytes()).isZero();
    }
}
