package dev.muster.internal.host.cluster;

import dev.muster.internal.net.transport.Clock;
import java.util.Iterator;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.ratis.grpc.server.GrpcLogAppender;
import org.apache.ratis.proto.RaftProtos;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.leader.FollowerInfo;
import org.apache.ratis.server.leader.LeaderState;
import org.apache.ratis.server.raftlog.RaftLogIOException;
import org.apache.ratis.statemachine.SnapshotInfo;
import org.apache.ratis.util.Timestamp;
import org.jspecify.annotations.Nullable;

/**
 * Keeps calling a follower that has fallen silent, so that it is noticed as soon as it is back. Ratis would instead wait
 * for most of a minute on a snapshot that nobody takes, and for a quarter of an hour on a connection to a host that is gone.
 */
final class PatientAppender extends GrpcLogAppender {
    private static final long CALL_EVERY_MILLIS = 200;

    private static final long ANSWER_MILLIS = 2 * RaftTuning.LONGEST_TIMEOUT_MILLIS;
    private static final long RECONNECT_EVERY_MILLIS = 10_000;

    private final Followers followers;
    private long reconnectedAtMillis = Clock.nowMillis();

    PatientAppender(RaftServer.Division server, LeaderState state, FollowerInfo follower, Followers followers) {
        super(server, state, follower);
        this.followers = followers;
    }

    @Override
    public @Nullable SnapshotInfo shouldInstallSnapshot() {
        return awaitsItsFollower() ? null : super.shouldInstallSnapshot();
    }

    @Override
    public RaftProtos.@Nullable AppendEntriesRequestProto newAppendEntriesRequest(long callId, boolean heartbeat)
            throws RaftLogIOException {
        reconnectIfSilent();
        return super.newAppendEntriesRequest(callId, heartbeat || awaitsItsFollower());
    }

    @Override
    public long getWaitTimeMs() {
        return awaitsItsFollower() ? CALL_EVERY_MILLIS : super.getWaitTimeMs();
    }

    /** Each piece waits for the answer to the one before. */
    @Override
    public Iterable<RaftProtos.InstallSnapshotRequestProto> newInstallSnapshotRequests(
            String id, SnapshotInfo snapshot) {
        Iterator<RaftProtos.InstallSnapshotRequestProto> pieces =
                super.newInstallSnapshotRequests(id, snapshot).iterator();
        return () -> new Iterator<>() {
            private @Nullable Timestamp heardBeforeLast;

            @Override
            public boolean hasNext() {
                return pieces.hasNext();
            }

            @Override
            public RaftProtos.InstallSnapshotRequestProto next() {
                if (heardBeforeLast != null) {
                    awaitAnswerAfter(heardBeforeLast);
                }
                heardBeforeLast = getFollower().getLastRpcResponseTime();
                return pieces.next();
            }
        };
    }

    /** Ratis gives the transfer up when this throws. */
    private void awaitAnswerAfter(Timestamp heard) {
        long deadline = Clock.nowMillis() + ANSWER_MILLIS;
        while (getFollower().getLastRpcResponseTime().compareTo(heard) == 0) {
            if (Clock.nowMillis() > deadline || !isRunning()) {
                throw new IllegalStateException("the follower has stopped taking the snapshot");
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
        }
    }

    /** Its name may lead to another address by now. */
    private void reconnectIfSilent() {
        long silentMillis = getFollower().getLastRpcResponseTime().elapsedTimeMs();
        if (Math.min(silentMillis, Clock.nowMillis() - reconnectedAtMillis) > RECONNECT_EVERY_MILLIS) {
            reconnectedAtMillis = Clock.nowMillis();
            // Closing the old connection takes seconds.
            Thread closer =
                    new Thread(() -> getServerRpc().getProxies().resetProxy(getFollowerId()), "muster-peer-close");
            closer.setDaemon(true);
            closer.start();
        }
    }

    private boolean awaitsItsFollower() {
        return !followers.isUp(getFollowerId()) && super.shouldInstallSnapshot() != null;
    }
}
