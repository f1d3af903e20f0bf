package dev.muster.internal.host.cluster;

import dev.muster.internal.net.transport.PeerAddress;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.grpc.GrpcConfigKeys;
import org.apache.ratis.proto.RaftProtos;
import org.apache.ratis.protocol.ClientId;
import org.apache.ratis.protocol.LeaderElectionManagementRequest;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftClientRequest;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.protocol.SetConfigurationRequest;
import org.apache.ratis.protocol.SnapshotManagementRequest;
import org.apache.ratis.protocol.TransferLeadershipRequest;
import org.apache.ratis.server.DivisionInfo;
import org.apache.ratis.server.RaftConfiguration;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.statemachine.impl.BaseStateMachine;
import org.apache.ratis.util.function.CheckedSupplier;
import org.jspecify.annotations.Nullable;

/** This member's Ratis server. Thread-safe; what throws {@link ClusterException} blocks. */
final class Raft {
    static final String NO_QUORUM = "no quorum: this member is not in touch with a leader that has a majority";

    private static final long HAND_OVER_MILLIS = 2000;
    private static final long SNAPSHOT_MILLIS = 600_000;

    private final ClientId client = ClientId.randomId();
    private final AtomicLong calls = new AtomicLong();
    private final Followers followers = new Followers();

    /** Ratis's call blocks, so it stays off the event loops. One thread keeps entries in order. */
    private final ExecutorService submitter =
            Executors.newSingleThreadExecutor(new DefaultThreadFactory("muster-log", true));

    private final RaftServer server;
    private final RaftServer.Division division;
    private final RaftGroupId group;
    private final RaftPeerId id;
    private final LogApplier applier;

    Raft(Manifest manifest, Path storage, ClusterSettings settings, PeerGate gate, LogApplier applier)
            throws IOException {
        this.group = manifest.groupId();
        this.id = RaftPeerId.valueOf(manifest.id());
        this.applier = applier;
        server = builder(storage, settings, gate, followers)
                .setServerId(id)
                .setGroup(manifest.firstGroup())
                .setOption(RaftStorage.StartupOption.RECOVER)
                .setStateMachine(applier)
                .build();
        server.start();
        division = server.getDivision(group);
    }

    /** A server in no group, which only shows the other members that this one's folder is empty. */
    static RaftServer blank(Path storage, ClusterSettings settings, PeerGate gate) throws IOException {
        RaftServer server = builder(storage, settings, gate, new Followers())
                .setServerId(RaftPeerId.valueOf("blank"))
                .setStateMachine(new BaseStateMachine())
                .build();
        server.start();
        return server;
    }

    RaftPeerId id() {
        return id;
    }

    RaftGroupId group() {
        return group;
    }

    Followers followers() {
        return followers;
    }

    boolean isAlive() {
        return division.getInfo().isAlive();
    }

    boolean isCandidate() {
        return division.getInfo().isCandidate();
    }

    long term() {
        return division.getInfo().getCurrentTerm();
    }

    /** The term in which this member leads and has applied all earlier entries, or -1. */
    long leadingTerm() {
        long term = term();
        return division.getInfo().isLeaderReady() && term() == term ? term : -1;
    }

    /** By address. */
    List<RaftPeer> members() {
        return division.getRaftConf().getAllPeers().stream()
                .sorted(Comparator.comparing(RaftPeer::getAddress))
                .toList();
    }

    boolean isMember() {
        return division.getRaftConf().getPeer(id) != null;
    }

    /** Whether the member is up. Only the leader knows this about other members. */
    boolean isUp(RaftPeer member) {
        return member.getId().equals(id) || followers.isUp(member.getId());
    }

    /** While the members change, a majority of both the old and the new ones counts. */
    long majorityMillisAgo() {
        RaftConfiguration members = division.getRaftConf();
        return Math.max(
                followers.majorityMillisAgo(members.getCurrentPeers(), id),
                followers.majorityMillisAgo(members.getPreviousPeers(), id));
    }

    /** Null unless this member is in touch with a leader. A leader that loses its majority soon steps down. */
    @Nullable
    RaftPeer leader() {
        DivisionInfo info = division.getInfo();
        RaftPeerId leader = info.getLeaderId();
        long heardMillisAgo = info.isLeader()
                ? majorityMillisAgo()
                : info.getRoleInfoProto().getFollowerInfo().getLeaderInfo().getLastRpcElapsedTimeMs();
        boolean isInTouch = leader != null && !info.isCandidate() && heardMillisAgo < RaftTuning.LONGEST_TIMEOUT_MILLIS;
        return isInTouch && isMember() ? division.getRaftConf().getPeer(leader) : null;
    }

    long appliedIndex() {
        return applier.getLastAppliedTermIndex().getIndex();
    }

    /** Whether all entries of earlier leaders have been applied. */
    boolean isCurrent() {
        return applier.getLastAppliedTermIndex().getTerm() == term();
    }

    /** The highest that any member is known to have committed. */
    long commitIndex() {
        return division.getCommitInfos().stream()
                .mapToLong(RaftProtos.CommitInfoProto::getCommitIndex)
                .max()
                .orElse(-1);
    }

    /** Completes once the entry is applied here, or fails if this member does not lead. */
    CompletableFuture<Void> append(long term, byte[] entry) {
        return CompletableFuture.supplyAsync(() -> submit(LogApplier.wrap(term, entry)), submitter)
                .thenCompose(reply -> reply)
                .thenAccept(reply -> {
                    if (!reply.isSuccess()) {
                        throw new CompletionException(reply.getException());
                    }
                });
    }

    void takeSnapshot() throws ClusterException {
        require(() -> server.snapshotManagement(
                SnapshotManagementRequest.newCreate(client, id, group, calls.incrementAndGet(), SNAPSHOT_MILLIS)));
    }

    /** The follower that is furthest on, or null if none is up. */
    @Nullable
    RaftPeerId successor() {
        return members().stream()
                .map(RaftPeer::getId)
                .filter(other -> !other.equals(id) && followers.isUp(other))
                .min(Comparator.comparingLong((RaftPeerId other) -> -followers.matchIndex(other))
                        .thenComparingLong(followers::heardMillisAgo))
                .orElse(null);
    }

    void handOverTo(RaftPeerId successor) throws ClusterException {
        require(() -> server.transferLeadership(new TransferLeadershipRequest(
                client, id, group, calls.incrementAndGet(), successor, HAND_OVER_MILLIS)));
    }

    void standForElection(boolean stands) throws ClusterException {
        long call = calls.incrementAndGet();
        require(() -> server.leaderElectionManagement(
                stands
                        ? LeaderElectionManagementRequest.newResume(client, id, group, call)
                        : LeaderElectionManagementRequest.newPause(client, id, group, call)));
    }

    void setMembers(List<RaftPeer> members) throws ClusterException {
        require(() -> server.setConfiguration(
                new SetConfigurationRequest(client, id, group, calls.incrementAndGet(), members)));
    }

    /** It takes a last snapshot. The port closes with the process, as gRPC would linger for 2 s. */
    void stop() {
        division.close();
    }

    private CompletableFuture<RaftClientReply> submit(Message message) {
        try {
            return server.submitClientRequestAsync(RaftClientRequest.newBuilder()
                    .setClientId(client)
                    .setServerId(id)
                    .setGroupId(group)
                    .setCallId(calls.incrementAndGet())
                    .setMessage(message)
                    .setType(RaftClientRequest.writeRequestType())
                    .build());
        } catch (IOException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private static void require(CheckedSupplier<RaftClientReply, IOException> call) throws ClusterException {
        try {
            RaftClientReply reply = call.get();
            if (!reply.isSuccess()) {
                throw ClusterException.unavailable(PeerCalls.reasonOf(reply.getException()));
            }
        } catch (IOException e) {
            throw ClusterException.unavailable(PeerCalls.reasonOf(e));
        }
    }

    /** Ratis cannot do without a port. That of a lone server is on loopback, and takes no call. */
    private static RaftServer.Builder builder(
            Path storage, ClusterSettings settings, PeerGate gate, Followers followers) {
        PeerAddress self = settings.self();
        InetAddress bind = self == null ? NetUtil.LOCALHOST4 : settings.bind();
        Parameters parameters = RaftTuning.parameters(self == null ? null : settings.tls());
        parameters.put(WatchedRpc.FOLLOWERS, followers, Followers.class);
        GrpcConfigKeys.Server.setServicesCustomizer(parameters, (server, services) -> server.intercept(gate));
        String host = bind == null ? "0.0.0.0" : bind.getHostAddress();
        return RaftServer.newBuilder()
                .setParameters(parameters)
                .setProperties(RaftTuning.forServer(storage, host, self == null ? 0 : self.port(), self == null));
    }
}
