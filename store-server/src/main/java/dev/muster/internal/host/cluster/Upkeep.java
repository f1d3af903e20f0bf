package dev.muster.internal.host.cluster;

import dev.muster.internal.net.transport.Clock;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.ratis.protocol.RaftPeer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a member does for itself a few times a second, on a thread of its own. */
final class Upkeep {
    private static final Logger log = LoggerFactory.getLogger(Upkeep.class);
    private static final long MANIFEST_MILLIS = 2000;
    private static final long EXPLAIN_AFTER_MILLIS = 10_000;
    private static final long EXPLAIN_EVERY_MILLIS = 60_000;

    private final Raft raft;
    private final LogApplier applier;
    private final DataFolder folder;
    private final @Nullable Enrolment enrolment;
    private final Executor threads;
    private final AtomicBoolean isTakingSnapshot = new AtomicBoolean();
    private final AtomicLong leaderChanges = new AtomicLong();
    private String announced = "";
    private long leaderTerm = -1;
    private long manifestAtMillis;
    private long explainAtMillis = Clock.nowMillis() + EXPLAIN_AFTER_MILLIS;

    Upkeep(Raft raft, LogApplier applier, DataFolder folder, @Nullable Enrolment enrolment, Executor threads) {
        this.raft = raft;
        this.applier = applier;
        this.folder = folder;
        this.enrolment = enrolment;
        this.threads = threads;
    }

    /** Since this member first saw a leader. */
    long leaderChanges() {
        return leaderChanges.get();
    }

    void run(String cluster) throws IOException {
        Manifest manifest = Objects.requireNonNull(folder.manifest());
        long now = Clock.nowMillis();
        if (!cluster.isEmpty()
                && raft.appliedIndex() > manifest.applied()
                && now - manifestAtMillis >= MANIFEST_MILLIS
                && !folder.isFull()) {
            folder.write(manifest.reached(cluster, raft.appliedIndex()));
            manifestAtMillis = now;
        }
        if (!folder.isFull()) {
            folder.copyMetadata();
        }
        folder.snapshots().dropAbandoned();
        // A member whose disk is full applies nothing, and a snapshot may be what makes room.
        snapshotIfDue();
        followLeader(now);
    }

    /** Any thread may call it. */
    void snapshotIfDue() {
        if (applier.wantsSnapshot() && isTakingSnapshot.compareAndSet(false, true)) {
            threads.execute(() -> {
                try {
                    raft.takeSnapshot();
                } catch (ClusterException e) {
                    log.warn("cluster: took no snapshot: {}", e.explanation());
                } finally {
                    isTakingSnapshot.set(false);
                }
            });
        }
    }

    private void followLeader(long nowMillis) {
        RaftPeer leader = raft.leader();
        if (leader != null) {
            boolean missesAFollower =
                    leader.getId().equals(raft.id()) && raft.members().stream().anyMatch(member -> !raft.isUp(member));
            explainAtMillis = missesAFollower ? explainAtMillis : nowMillis + EXPLAIN_AFTER_MILLIS;
            if (leaderTerm != raft.term()) {
                leaderChanges.addAndGet(leaderTerm < 0 ? 0 : 1);
                leaderTerm = raft.term();
            }
            announce((leader.getId().equals(raft.id()) ? "this member" : "the member at " + leader.getAddress())
                    + " leads, in term " + leaderTerm);
        } else if (leaderTerm >= 0) {
            announce("there is no leader");
        }
        if (nowMillis >= explainAtMillis && enrolment != null) {
            explainAtMillis = nowMillis + EXPLAIN_EVERY_MILLIS;
            threads.execute(() -> explain(leader != null, enrolment.poll().failures()));
        }
    }

    private static void explain(boolean leads, List<String> failures) {
        String why = String.join("; ", failures);
        if (leads) {
            log.warn(
                    "cluster: a member is down: {}",
                    why.isEmpty() ? "see `muster cluster`, and that member's log" : why);
        } else {
            log.warn(
                    "cluster: no quorum, so the requests of jobs wait: {}",
                    why.isEmpty()
                            ? "the others answer, but no leader reaches this member yet. If that lasts, check its entry in --peers, and with TLS that its certificate has that name"
                            : why);
        }
    }

    private void announce(String news) {
        if (!news.equals(announced) && enrolment != null) {
            announced = news;
            log.info("cluster: {}", news);
        }
    }
}
