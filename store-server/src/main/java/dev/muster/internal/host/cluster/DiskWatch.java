package dev.muster.internal.host.cluster;

import dev.muster.internal.core.state.Rules;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.net.transport.Clock;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps a member within its volume. It sets the limit at which writers are refused, and stands aside while the disk is full. */
final class DiskWatch {
    private static final Logger log = LoggerFactory.getLogger(DiskWatch.class);
    private static final long MEASURE_MILLIS = 1000;

    private final RunningMember.Parts parts;
    private final Raft raft;
    private final Leadership leadership;
    private boolean wasFull;
    private long measureAtMillis;

    DiskWatch(RunningMember.Parts parts, Raft raft, Leadership leadership) {
        this.parts = parts;
        this.raft = raft;
        this.leadership = leadership;
    }

    /** Call it several times a second. It blocks. */
    void run() throws ClusterException {
        boolean isFull = parts.folder().isFull();
        if (isFull != wasFull) {
            raft.standForElection(!isFull);
            wasFull = isFull;
            if (isFull) {
                log.warn("--data-dir: {}", DataFolder.FULL);
            } else {
                log.info("--data-dir: there is room again, and this server goes on");
            }
        }
        if (isFull) {
            leadership.handOver();
            return;
        }
        if (Clock.nowMillis() >= measureAtMillis) {
            measureAtMillis = Clock.nowMillis() + MEASURE_MILLIS;
            parts.folder().measure();
        }
        Replica replica = parts.replica();
        if (leadership.isServing() && replica.rules() >= Rules.THIRD) {
            long limit = parts.folder()
                    .room()
                    .limitAfter(
                            replica.diskBytes(),
                            parts.stores().usedBytes(),
                            parts.stores().maxBytes());
            if (limit != replica.diskBytes()) {
                parts.shared().append(Entry.limitingToDisk(limit));
            }
        }
    }
}
