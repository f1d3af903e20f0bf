package dev.muster.internal.host.cluster;

import org.apache.ratis.conf.Parameters;
import org.apache.ratis.grpc.GrpcFactory;
import org.apache.ratis.rpc.RpcFactory;
import org.apache.ratis.rpc.RpcType;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.leader.FollowerInfo;
import org.apache.ratis.server.leader.LeaderState;
import org.apache.ratis.server.leader.LogAppender;

/** Ratis's gRPC, which also shows {@link Followers} what a leader knows of each follower. Ratis makes it by its name. */
public final class WatchedRpc implements RpcType {
    static final String FOLLOWERS = "muster.followers";

    @Override
    public String name() {
        return getClass().getName();
    }

    @Override
    public RpcFactory newFactory(Parameters parameters) {
        return new GrpcFactory(parameters) {
            @Override
            public LogAppender newLogAppender(RaftServer.Division server, LeaderState state, FollowerInfo follower) {
                Followers followers = parameters.get(FOLLOWERS, Followers.class);
                followers.watch(follower);
                return new PatientAppender(server, state, follower, followers);
            }
        };
    }
}
