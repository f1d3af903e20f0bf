package dev.muster.internal.host.cluster;

import org.apache.ratis.grpc.server.GrpcLogAppender;
import org.apache.ratis.proto.RaftProtos;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.leader.FollowerInfo;
import org.apache.ratis.server.leader.LeaderState;
import org.apache.ratis.server.raftlog.RaftLogIOException;
import org.apache.ratis.statemachine.SnapshotInfo;
import org.jspecify.annotations.Nullable;

/**
 * Sends a snapshot only to a follower that answers. Ratis would begin at once, and then wait out two timeouts with no
 * heartbeat, so a member that came back meanwhile would go unnoticed.
 */
final class PatientAppender extends GrpcLogAppender {
    private static final long CALL_EVERY_MILLIS = 200;

    private final Followers followers;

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
        return super.newAppendEntriesRequest(callId, heartbeat || awaitsItsFollower());
    }

    @Override
    public long getWaitTimeMs() {
        return awaitsItsFollower() ? CALL_EVERY_MILLIS : super.getWaitTimeMs();
    }

    private boolean awaitsItsFollower() {
        return !followers.isUp(getFollowerId()) && super.shouldInstallSnapshot() != null;
    }
}
