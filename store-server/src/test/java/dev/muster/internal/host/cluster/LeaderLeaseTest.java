package dev.muster.internal.host.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class LeaderLeaseTest {
    private final LeaderLease lease = new LeaderLease();

    @Test
    void itEndsBeforeAFollowerWouldVoteForAnother() {
        lease.committed(5000);
        assertThat(lease.isHeld(5800)).isTrue();
        assertThat(lease.isHeld(5000 + RaftTuning.SHORTEST_TIMEOUT_MILLIS - 50)).isFalse();
    }

    @Test
    void heartbeatsProlongIt() {
        lease.committed(5000);
        lease.answered(5500, 5550);
        assertThat(lease.isHeld(6300)).isTrue();
    }

    @Test
    void afterAFreezeOnlyACommitRenewsIt() {
        lease.committed(5000);
        lease.answered(9000, 9010);
        assertThat(lease.isHeld(9020)).isFalse();
        lease.committed(9030);
        assertThat(lease.isHeld(9040)).isTrue();
    }
}
