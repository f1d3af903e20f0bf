package dev.muster.internal.host.cluster;

import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.leader.FollowerInfo;

/** What a leader has heard from the other members. Thread-safe. */
final class Followers {
    private static final long LONG_AGO_MILLIS = Integer.MAX_VALUE;

    private final Map<RaftPeerId, FollowerInfo> byId = new ConcurrentHashMap<>();

    void watch(FollowerInfo follower) {
        byId.put(follower.getId(), follower);
    }

    /**
     * How long ago the leader sent the newest message that this follower answered. The send time is used because an
     * answer may have sat for long in a frozen leader's socket.
     */
    long heardMillisAgo(RaftPeerId id) {
        FollowerInfo follower = byId.get(id);
        return follower == null
                ? LONG_AGO_MILLIS
                : follower.getLastRespondedAppendEntriesSendTime().elapsedTimeMs();
    }

    boolean isUp(RaftPeerId id) {
        FollowerInfo follower = byId.get(id);
        return follower != null
                && follower.getLastRpcResponseTime().elapsedTimeMs() < RaftTuning.LONGEST_TIMEOUT_MILLIS;
    }

    long matchIndex(RaftPeerId id) {
        FollowerInfo follower = byId.get(id);
        return follower == null ? -1 : follower.getMatchIndex();
    }

    /** How long ago a majority of these members, the leader among them, still followed it. */
    long majorityMillisAgo(Collection<RaftPeer> members, RaftPeerId leader) {
        return members.stream()
                .mapToLong(member -> member.getId().equals(leader) ? 0 : heardMillisAgo(member.getId()))
                .sorted()
                .skip(members.size() / 2)
                .findFirst()
                .orElse(0);
    }
}
