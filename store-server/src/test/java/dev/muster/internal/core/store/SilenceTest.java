package dev.muster.internal.core.store;

import static dev.muster.internal.testing.Rig.NCCL_ID;
import static dev.muster.internal.testing.Rig.address;
import static dev.muster.internal.testing.Rig.formGloo;
import static dev.muster.internal.testing.Rig.formNccl;
import static java.util.concurrent.TimeUnit.DAYS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.core.store.StoreView.Phase;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Rig;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Silence is never evidence, and only the hopeless are fenced. */
class SilenceTest {
    private final Rig rig = new Rig();

    @Test
    void aRankMayStartHalfAnHourLate() {
        List<Client> early = rig.workers(2);
        formGloo("job", early).forEach(rank -> rank.await(address(2)));
        rig.pass(MINUTES.toMillis(30));
        assertThat(rig.states()).containsExactly(Phase.FORMING);

        rig.worker().set(address(2), "job");

        assertThat(early).allMatch(Client::woke).noneMatch(rank -> rank.fenced);
        assertThat(rig.endings()).isEmpty();
    }

    @Test
    void aRankMayStaySilentForDaysAndThenReadTheId() {
        Client silent = rig.worker();
        List<Client> others = formNccl("job", rig.workers(2));
        rig.pass(DAYS.toMillis(3));
        assertThat(rig.driver.store().nextDeadlineMillis())
                .as("a formed run costs nothing")
                .isEqualTo(Timers.NEVER);
        others.forEach(Client::close);
        rig.pass(DAYS.toMillis(3));

        silent.expect(NCCL_ID, "job");
    }

    @Test
    void aClosedRunIsFencedTwoSecondsAfterItsLastMemberBlocks() {
        List<Client> ranks = formNccl("job", rig.workers(3));
        String subgroupId = "/default_pg/0//1//cuda//0";
        ranks.get(0).close();
        ranks.get(1).await(subgroupId);
        rig.pass(DAYS.toMillis(1));
        assertThat(ranks.get(1).fenced).as("rank 2 may yet publish it").isFalse();

        ranks.get(2).await(subgroupId);
        rig.pass(2000 - 1);
        assertThat(ranks).noneMatch(rank -> rank.fenced);
        rig.pass(500);
        assertThat(ranks.subList(1, 3)).allMatch(rank -> rank.fenced);
        assertThat(rig.runs()).isEmpty();
    }

    @Test
    void aWatchdogsCloneDoesNotHoldOffTheFence() {
        List<Client> ranks = formNccl("job", rig.workers(2));
        Client watchdog = rig.client(ranks.get(1).pid);
        watchdog.has("/exception_dump");
        ranks.get(0).close();
        ranks.get(1).await("/default_pg/0//1//cuda//0");
        rig.pass(3000);
        assertThat(List.of(ranks.get(1), watchdog)).allMatch(connection -> connection.fenced);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/result", "/default_pg/0//result"})
    void anApplicationsWaitIsNeverFenced(String key) {
        List<Client> ranks = formGloo("job", rig.workers(2));
        ranks.get(0).close();
        ranks.get(1).await(key);
        rig.pass(DAYS.toMillis(1));
        assertThat(ranks.get(1).fenced).isFalse();
        assertThat(rig.runs().get(0).members().get(0).waiting().key()).isEqualTo(key);
    }

    @Test
    void anEmptySeatIsReportedAndStaysOpenWithoutAGrace() {
        Client waiting = leaveASeatEmpty(rig);
        rig.pass(DAYS.toMillis(1));
        assertThat(rig.runs().get(0).emptySeats()).hasSize(1);

        rig.worker().set(NCCL_ID, "job");
        assertThat(waiting.woke()).isTrue();
        assertThat(rig.runs().get(0).emptySeats()).isEmpty();
    }

    @Test
    void anEmptySeatClosesTheRunAfterTheGrace() {
        Rig strict = new Rig(null, 60_000, false);
        Client waiting = leaveASeatEmpty(strict);
        strict.pass(59_999);
        assertThat(strict.endings()).isEmpty();
        strict.pass(3000);
        assertThat(strict.endings()).containsExactly(Reason.SEAT_EMPTY);
        assertThat(waiting.fenced).isTrue();
    }

    @Test
    void aSeatFilledInTimeClosesNothing() {
        Rig strict = new Rig(null, 60_000, false);
        leaveASeatEmpty(strict);
        strict.pass(59_000);
        strict.worker();
        strict.pass(DAYS.toMillis(1));
        assertThat(strict.endings()).isEmpty();
    }

    private static Client leaveASeatEmpty(Rig rig) {
        List<Client> ranks = rig.workers(2);
        ranks.forEach(rank -> rank.await(NCCL_ID));
        ranks.get(1).close();
        return ranks.get(0);
    }
}
