package dev.muster.internal.host.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Budget;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DiskRoomTest {
    private static final long MIB = 1 << 20;

    @ParameterizedTest
    @ValueSource(longs = {48, 64, 128, 500, 10_240})
    void twoSnapshotsAndTheLogBetweenThemLeaveTheSpareRoom(long volume) {
        DiskRoom room = new DiskRoom(volume * MIB);
        long log = Math.max(room.logBytes(), room.dataBytes()) + 2 * RaftTuning.SEGMENT_SIZE.getSize();
        assertThat(2 * room.dataBytes() + log + DiskRoom.SPARE_BYTES).isLessThanOrEqualTo(volume * MIB);
    }

    @Test
    void theVolumeThatIsAdvisedSetsNoLimit() {
        DiskRoom room = new DiskRoom(DiskRoom.volumeFor(800 * MIB));
        assertThat(room.limitAfter(20 * MIB, 0, 800 * MIB)).isEqualTo(DiskRoom.NO_LIMIT);
    }

    @Test
    void aVolumeThatOthersFillLeavesRunningJobsRoomButNotMoreAndMore() {
        DiskRoom room = new DiskRoom(128 * MIB);
        long limit = room.limitAfter(DiskRoom.NO_LIMIT, 50 * MIB, 800 * MIB);
        Budget budget = new Budget(800 * MIB, 800 * MIB);
        budget.limitToDisk(limit);
        budget.charge(50 * MIB);

        budget.reserve(3 * MIB, Budget.Need.BULK);
        assertThat(room.limitAfter(limit, budget.usedBytes(), 800 * MIB)).isEqualTo(limit);
        assertThat(room.limitAfter(limit, 0, 800 * MIB)).isEqualTo(room.dataBytes());
    }
}
