package dev.muster.internal.core.limits;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Budget.Need;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BudgetTest {
    private static final long MIB = 1 << 20;
    private static final long NOW = 1_000_000;

    private final Budget store = new Budget(16 * MIB, 64 * MIB);

    @ParameterizedTest
    @CsvSource({"BULK, 13", "REPLY, 14", "ORDINARY, 15", "ESSENTIAL, 16"})
    void eachNeedFillsItsShareToTheByte(Need need, long mebibytes) {
        store.charge(mebibytes * MIB - 100);

        assertThat(refusal(store, 101, need)).isEqualTo(Refusal.STORE_BYTES);
        assertThat(refusal(store, 100, need)).isNull();
        assertThat(store.usedBytes()).isEqualTo(mebibytes * MIB);
    }

    @Test
    void onlyRepliesMayBeLargeInTheReserve() {
        store.charge(13 * MIB);

        assertThat(refusal(store, 16 * 1024 + 1, Need.ESSENTIAL)).isNotNull();
        assertThat(refusal(store, 16 * 1024, Need.ORDINARY)).isNull();
        assertThat(refusal(store, MIB / 2, Need.REPLY)).isNull();
    }

    @Test
    void aFullStoreLeavesAnotherAloneUntilTheServerIsFull() {
        store.alsoCount(0, 16 * MIB);
        assertThat(refusal(store, MIB, Need.BULK)).isNull();

        store.alsoCount(0, 51 * MIB);
        assertThat(refusal(store, 1, Need.BULK)).isEqualTo(Refusal.SERVER_BYTES);
    }

    @Test
    void shrinkingIsNeverRefused() {
        store.charge(20 * MIB);

        assertThat(refusal(store, 0, Need.BULK)).isNull();
        assertThat(refusal(store, -5, Need.BULK)).isNull();
    }

    @Test
    void aClientIsRationedOnlyInTheReserveAndOnlyForASecond() {
        Budget.Ration greedy = new Budget.Ration();

        assertThat(takeAll(greedy, NOW)).isBetween(13 * MIB, 13 * MIB + 8 * 1024);
        assertThat(takeAll(greedy, NOW + 999)).isZero();
        assertThat(takeAll(new Budget.Ration(), NOW + 999)).isBetween(4096L, 8192L);
        assertThat(takeAll(greedy, NOW + 1000)).isBetween(4096L, 8192L);
    }

    @Test
    void theServersReserveIsRationedToo() {
        store.alsoCount(0, 52 * MIB);

        assertThat(takeAll(new Budget.Ration(), NOW)).isBetween(16L * 1024, 32L * 1024);
    }

    @Test
    void threeHundredGreedyClientsLeaveRoomForOneMore() {
        for (int client = 0; client < 300; client++) {
            takeAll(new Budget.Ration(), NOW);
        }

        assertThat(takeAll(new Budget.Ration(), NOW)).isGreaterThanOrEqualTo(4000);
    }

    @Test
    void whatAPeerRemovesOrAClientReadsSpendsNoRation() {
        store.charge(13 * MIB + 100_000);
        Budget.Ration producer = new Budget.Ration();
        for (int i = 0; i < 1000; i++) {
            store.beginTurn(producer, NOW);
            assertThat(refusal(store, 1000, Need.ORDINARY)).isNull();
            store.endTurn();
            store.charge(-1000);
        }

        store.beginTurn(producer, NOW);
        assertThat(refusal(store, 100_000, Need.REPLY)).isNull();
        assertThat(refusal(store, 1000, Need.ORDINARY)).isNull();
    }

    private long takeAll(Budget.Ration client, long nowMillis) {
        long before = store.usedBytes();
        store.beginTurn(client, nowMillis);
        while (refusal(store, 100, Need.ORDINARY) == null) {
            assertThat(store.usedBytes()).isLessThanOrEqualTo(16 * MIB);
        }
        store.endTurn();
        return store.usedBytes() - before;
    }

    /** Null if the bytes were reserved. */
    private static Refusal refusal(Budget budget, long bytes, Need need) {
        try {
            budget.reserve(bytes, need);
            return null;
        } catch (RefusedException refused) {
            return refused.reason();
        }
    }
}
