package dev.muster.internal.host.cluster;

import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.jobs.JobHost;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.host.replica.Step;
import dev.muster.internal.host.replica.Tables;
import dev.muster.internal.net.transport.PeerAddress;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.apache.ratis.protocol.RaftPeer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;

/** A member from the moment that it knows who it is, and Ratis runs. Thread-safe. */
final class RunningMember {
    private static final Logger log = LoggerFactory.getLogger(RunningMember.class);
    private static final long MOST_READY_LAG_ENTRIES = 1000;

    /** The parts of a member that exist before it takes part. */
    record Parts(
            ClusterSettings settings,
            Stores stores,
            DataFolder folder,
            Replica replica,
            JobHost jobs,
            EventLoop loop,
            Executor threads,
            PeerCalls calls,
            PeerGate gate,
            MemberHosts hosts,
            SharedLog shared,
            SharedLeases leases,
            @Nullable Enrolment enrolment) {}

    private final Parts parts;
    private final Manifest own;
    private final int adminPort;
    private final LogApplier applier;
    private final Raft raft;
    private final Membership membership;
    private final Leadership leadership;
    private final Upkeep upkeep;
    private final DiskWatch disk;
    private final RulesAdoption adoption;

    RunningMember(Parts parts, Manifest own, int adminPort, LogApplier.Host host) throws IOException {
        this.parts = parts;
        this.own = own;
        this.adminPort = adminPort;
        applier = new LogApplier(parts.replica, parts.loop, parts.folder, host);
        raft = new Raft(own, parts.folder.raftFolder(), parts.settings, parts.gate, applier);
        membership = new Membership(raft, parts.replica.tables(), parts.shared, parts.calls, parts.threads);
        leadership = new Leadership(parts, raft, membership, termsOf(parts), host::failed);
        disk = new DiskWatch(parts, raft, leadership);
        parts.hosts.follow(
                () -> Stream.concat(raft.members().stream().map(RaftPeer::getAddress), membership.invited().stream()));
        adoption = new RulesAdoption(raft, parts.replica, parts.calls, parts.shared, parts.threads);
        upkeep = new Upkeep(raft, applier, parts.folder, parts.enrolment, parts.threads);
    }

    /** From now on it answers the other members. */
    void answerQuestions() {
        JsonMapper json = JsonMapper.shared();
        SharedLog shared = parts.shared;
        shared.answerAlways(
                PeerQuestion.IDENTITY, none -> json.writeValueAsBytes(membership.identity(cluster(), isCurrent())));
        shared.answerAsLeader(PeerQuestion.STATUS, none -> json.writeValueAsBytes(membership.describe(true)));
        shared.answerAsLeader(PeerQuestion.REPLACE, wanted -> {
            membership.replace(
                    json.readValue(wanted, Membership.Replacement.class), leadership::handOver, parts.leases::heldBy);
            return new byte[0];
        });
        shared.answerAsLeader(PeerQuestion.JOIN, newcomer -> {
            membership.admit(json.readValue(newcomer, Membership.Newcomer.class));
            return new byte[0];
        });
        shared.begin(raft);
    }

    Leadership leadership() {
        return leadership;
    }

    RulesAdoption adoption() {
        return adoption;
    }

    Upkeep upkeep() {
        return upkeep;
    }

    /** Null if it is ready. */
    @Nullable
    String whyNotReady() {
        if (parts.folder.isFull()) {
            return DataFolder.FULL;
        } else if (raft.leader() == null) {
            return raft.isMember() ? Raft.NO_QUORUM : "this member is joining";
        } else if (raft.leadingTerm() >= 0 && !leadership.isServing()) {
            return "the leader is changing";
        }
        return isCurrent() && membership.isRegistered(adminPort) ? null : "this member is catching up";
    }

    @Nullable
    String leaderElsewhere() {
        RaftPeer leader = raft.leader();
        return leader == null || leader.getId().equals(raft.id()) ? null : membership.adminOf(leader);
    }

    /** It blocks. */
    ClusterStatus status() {
        String reason = whyNotReady();
        List<ClusterStatus.Peer> members;
        boolean quorum = true;
        try {
            members = List.of(JsonMapper.shared()
                    .readValue(
                            parts.shared.askLeader(PeerQuestion.STATUS, new byte[0], false),
                            ClusterStatus.Peer[].class));
        } catch (ClusterException e) {
            members = membership.describe(false);
            quorum = false;
            reason = Objects.requireNonNullElse(reason, e.explanation());
        }
        String role = !raft.isMember()
                ? "joining"
                : quorum && raft.leadingTerm() >= 0 ? "leader" : raft.isCandidate() ? "candidate" : "follower";
        return new ClusterStatus(
                role,
                own.id(),
                quorum,
                reason,
                raft.term(),
                raft.appliedIndex(),
                applier.snapshotIndex(),
                lagEntries(),
                members,
                membership.invited(),
                !parts.replica.cluster().isEmpty() && adoption.awaited() != null);
    }

    /** Whether it has been taken out of its cluster, or Ratis has stopped for some other reason. */
    boolean isOut() {
        return !raft.isAlive()
                || (parts.replica.tables().get(Tables.Table.MEMBERS, own.id()) != null && !raft.isMember());
    }

    /** Call it several times a second. It blocks. */
    void keepUp() throws IOException {
        upkeep.run(cluster());
        if (leadership.isServing()) {
            adoption.proceed();
        }
        try {
            disk.run();
            if (!raft.isMember()) {
                askToJoin();
            } else if (isCurrent()) {
                if (!membership.isRegistered(adminPort)) {
                    membership.register(adminPort, own.address());
                }
                parts.leases.settleAll();
            }
        } catch (ClusterException e) {
            log.debug("cluster: will try again: {}", e.explanation());
        }
    }

    void stop() {
        leadership.handOver();
        leadership.stop();
        raft.stop();
    }

    /** Asks every other member, because this one does not know the leader yet. Only the leader accepts. */
    private void askToJoin() {
        byte[] newcomer = JsonMapper.shared().writeValueAsBytes(new Membership.Newcomer(own.id(), own.address()));
        for (PeerAddress other : parts.settings.others()) {
            try {
                parts.calls.ask(other.toString(), own.groupId(), PeerQuestion.JOIN, newcomer);
            } catch (ClusterException e) {
                log.debug("cluster: not joined yet: {}", e.explanation());
            }
        }
    }

    /** The cluster's name. A new cluster has none until its first leader's entry has been applied. */
    private String cluster() {
        return own.cluster().isEmpty() ? parts.replica.cluster() : own.cluster();
    }

    private boolean isCurrent() {
        return raft.leader() != null && raft.isCurrent() && lagEntries() <= MOST_READY_LAG_ENTRIES;
    }

    private long lagEntries() {
        return Math.max(0, raft.commitIndex() - raft.appliedIndex());
    }

    private static Sequencer.Terms termsOf(Parts parts) {
        boolean appliesRepeats = Boolean.getBoolean("muster.unsafe.applyRepeats");
        if (appliesRepeats) {
            log.warn("Deduplication is off, so requests may be applied twice. That is only for tests.");
        }
        return new Sequencer.Terms(
                new Step.Lead(
                        parts.stores.settings().forJobs(appliesRepeats),
                        UUID.randomUUID().toString()),
                parts.settings.stallAfter().toMillis(),
                parts.stores.deadAfter().toMillis(),
                ErrorTexts::isFollowOn);
    }
}
