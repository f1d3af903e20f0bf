package dev.muster.internal.cluster;

import dev.muster.internal.history.History;
import dev.muster.internal.history.Ledger;
import dev.muster.internal.link.FrameCodec;
import dev.muster.internal.replica.Replica;
import dev.muster.internal.replica.ReplicaException;
import dev.muster.internal.replica.Sequencer;
import dev.muster.internal.replica.SharedSettings;
import dev.muster.internal.replica.Step;
import dev.muster.internal.replica.Tables;
import dev.muster.internal.server.AgentEnd;
import dev.muster.internal.server.LeaseException;
import dev.muster.internal.server.Stores;
import dev.muster.internal.transport.Transport;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.server.RaftServer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;

/** A server with a data folder, alone or in a cluster. Without one, nothing here or in Ratis is loaded. Thread-safe. */
public final class Member {
    private static final Logger log = LoggerFactory.getLogger(Member.class);
    private static final long UPKEEP_MILLIS = 100;
    private static final long MOST_READY_LAG_ENTRIES = 1000;

    /** What exists once the member takes part. */
    private record Running(
            Raft raft, LogApplier applier, Membership membership, Leadership leadership, Upkeep upkeep) {}

    private final ClusterSettings settings;
    private final Stores stores;
    private final DataFolder folder;
    private final Consumer<String> whenFatal;
    private final EventLoop loop = Transport.newGroup("muster-replica").next();
    private final ExecutorService threads =
            Executors.newCachedThreadPool(new DefaultThreadFactory("muster-cluster", true));
    private final Replica replica;
    private final PeerCalls calls;
    private final SharedLog shared;
    private final @Nullable Enrolment enrolment;
    private final ReplicatedJobs jobs;
    private final SharedHistory history;
    private final SharedLeases leases;
    private final CompletableFuture<Void> firstReady = new CompletableFuture<>();
    private volatile @Nullable Running running;
    private volatile String cluster;
    private volatile int adminPort;
    private volatile boolean stopping;

    /**
     * Takes the folder, or throws with a message for the user.
     *
     * @param whenFatal is told why this member cannot go on, and must end the process
     */
    public Member(ClusterSettings settings, Stores stores, History history, Consumer<String> whenFatal)
            throws IOException {
        this.settings = settings;
        this.stores = stores;
        this.whenFatal = whenFatal;
        folder = DataFolder.open(settings);
        Manifest manifest = folder.manifest();
        cluster = manifest == null ? "" : manifest.cluster();
        replica = new Replica(history);
        PeerAddress self = settings.self();
        calls = new PeerCalls(self == null ? null : settings.tls());
        shared = new SharedLog(calls);
        enrolment = self == null ? null : new Enrolment(settings, self, calls, threads);
        Host host = new Host();
        jobs = new ReplicatedJobs(loop, replica, stores.forPositions(), host);
        this.history = new SharedHistory(shared, replica.tables(), name -> jobs.find(name) != null);
        leases = new SharedLeases(
                stores,
                shared,
                replica.tables(),
                self == null ? null : self.host(),
                () -> Objects.requireNonNull(folder.manifest()).id());
        stores.share(jobs);
    }

    /** A lone server is ready when this returns. A member of a cluster goes on by itself, as the others may not be up. */
    public void start(int itsAdminPort) {
        adminPort = itsAdminPort;
        threads.execute(() -> {
            try {
                takePart(enrol());
                while (!stopping) {
                    keepUp(Objects.requireNonNull(running));
                    Thread.sleep(UPKEEP_MILLIS);
                }
            } catch (ClusterException e) {
                fail(folder.describe(e.explanation()));
            } catch (IOException | InterruptedException | RuntimeException | Error e) {
                fail(e);
            }
        });
        if (enrolment == null) {
            firstReady.join();
        }
    }

    public Ledger history() {
        return history;
    }

    public SharedLeases leases() {
        return leases;
    }

    public boolean isLeading() {
        Running now = running;
        return now != null && now.leadership.isServing();
    }

    public boolean hasJobs() {
        return jobs.anyIsInUse();
    }

    public int absentLinks() {
        return jobs.absentLinks();
    }

    public long leaderChanges() {
        Running now = running;
        return now == null ? 0 : now.upkeep.leaderChanges();
    }

    public long freeBytes() {
        return folder.freeBytes();
    }

    /** Null if it is ready. */
    public @Nullable String whyNotReady() {
        Running now = running;
        if (now == null) {
            return enrolment == null ? "this server is starting" : enrolment.awaited();
        } else if (now.raft.leader() == null) {
            return now.raft.isMember() ? Raft.NO_QUORUM : "this member is joining";
        }
        if (now.raft.leadingTerm() >= 0 && !isLeading()) {
            return "the leader is changing";
        }
        return isCurrent(now) && now.membership.isRegistered(adminPort) ? null : "this member is catching up";
    }

    /** The admin port of the leader, if that is another member. */
    public @Nullable String leaderElsewhere() {
        Running now = running;
        RaftPeer leader = now == null ? null : now.raft.leader();
        return now == null || leader == null || leader.getId().equals(now.raft.id())
                ? null
                : now.membership.adminOf(leader);
    }

    /** Returns what takes over the connection once it has no handlers. Call it only on a member that leads. */
    public Consumer<Channel> admitLink(String job, InetSocketAddress peer, AgentEnd.Questions questions)
            throws LeaseException {
        if (leases.has(job)) {
            throw new LeaseException(
                    LeaseException.Kind.CONFLICT,
                    "the store named " + job + " is one with a port; choose another --job");
        }
        Runnable left = stores.admitSharedLink(job, peer);
        Leadership leadership = Objects.requireNonNull(running).leadership;
        return channel -> {
            channel.closeFuture().addListener(closed -> left.run());
            Transport.move(
                    channel,
                    loop,
                    new FrameCodec(),
                    new ResumableLink(job, channel, leadership, jobs, questions, stores.telemetry()));
        };
    }

    /** It blocks. */
    public ClusterStatus status() {
        Running now = running;
        String reason = whyNotReady();
        if (now == null) {
            return new ClusterStatus("joining", null, false, reason, 0, -1, -1, 0, List.of(), List.of());
        }
        Raft raft = now.raft;
        List<ClusterStatus.Peer> members;
        boolean quorum = true;
        try {
            members = List.of(JsonMapper.shared()
                    .readValue(shared.askLeader(Question.STATUS, new byte[0], false), ClusterStatus.Peer[].class));
        } catch (ClusterException e) {
            members = now.membership.describe(false);
            quorum = false;
            reason = Objects.requireNonNullElse(reason, e.explanation());
        }
        String role = !raft.isMember()
                ? "joining"
                : quorum && raft.leadingTerm() >= 0 ? "leader" : raft.isCandidate() ? "candidate" : "follower";
        return new ClusterStatus(
                role,
                raft.id().toString(),
                quorum,
                reason,
                raft.term(),
                raft.appliedIndex(),
                now.applier.snapshotIndex(),
                lagOf(raft),
                members,
                now.membership.invited());
    }

    /** Returns once the old member is out and the new one is invited. */
    public void replace(PeerAddress old, PeerAddress next) throws ClusterException {
        shared.askLeader(
                Question.REPLACE,
                JsonMapper.shared().writeValueAsBytes(new Membership.Replacement(old.toString(), next.toString())),
                false);
    }

    /** When it returns, this member's jobs and history are as new as the answer. */
    public byte[] askLeader(Question question, byte[] detail) throws ClusterException {
        return shared.askLeader(question, detail, true);
    }

    public void answerAsLeader(Question question, Question.Answerer answerer) {
        shared.answerAsLeader(question, answerer);
    }

    /** Passes the lead on, if this member has it and another can take it. */
    public void handOver() {
        Running now = running;
        if (now != null) {
            now.leadership.handOver();
        }
    }

    public void close() {
        stopping = true;
        Running now = running;
        if (now != null) {
            now.leadership.handOver();
            now.leadership.stop();
            now.raft.stop();
        }
    }

    private Manifest enrol() throws IOException, InterruptedException, ClusterException {
        Manifest found = folder.manifest();
        if (found != null) {
            if (enrolment != null) {
                enrolment.confirm(found);
            }
            return found;
        } else if (enrolment == null) {
            found = Manifest.alone();
        } else {
            RaftServer blank = Raft.blank(folder.raftFolder(), settings, stores.settings());
            try (blank) {
                found = enrolment.enrol();
            }
        }
        folder.write(found);
        return found;
    }

    private void takePart(Manifest manifest) throws IOException {
        LogApplier applier = new LogApplier(replica, loop, new Host());
        Raft raft = new Raft(manifest, folder.raftFolder(), settings, stores.settings(), applier);
        Membership membership = new Membership(raft, replica.tables(), shared, threads);
        boolean appliesRepeats = Boolean.getBoolean("muster.unsafe.applyRepeats");
        if (appliesRepeats) {
            log.warn("Deduplication is off, so requests may be applied twice. That is only for tests.");
        }
        Sequencer.Terms terms = new Sequencer.Terms(
                new Step.Lead(
                        SharedSettings.of(stores.settings(), appliesRepeats),
                        UUID.randomUUID().toString()),
                settings.stallAfter().toMillis(),
                stores.deadAfter().toMillis());
        Running now = new Running(
                raft,
                applier,
                membership,
                new Leadership(loop, replica, raft, membership, stores.telemetry(), terms),
                new Upkeep(raft, applier, folder, enrolment, threads));
        JsonMapper json = JsonMapper.shared();
        shared.answerAlways(
                Question.IDENTITY, none -> json.writeValueAsBytes(membership.identity(cluster, isCurrent(now))));
        shared.answerAsLeader(Question.STATUS, none -> json.writeValueAsBytes(membership.describe(true)));
        shared.answerAsLeader(Question.REPLACE, wanted -> {
            membership.replace(
                    json.readValue(wanted, Membership.Replacement.class), now.leadership::handOver, leases::heldBy);
            return new byte[0];
        });
        shared.answerAsLeader(Question.JOIN, newcomer -> {
            membership.admit(json.readValue(newcomer, Membership.Newcomer.class));
            return new byte[0];
        });
        shared.begin(raft);
        running = now;
    }

    private void keepUp(Running now) throws IOException {
        Manifest manifest = Objects.requireNonNull(folder.manifest());
        boolean isVeteran = replica.tables().get(Tables.Table.MEMBERS, manifest.id()) != null;
        if (!now.raft.isAlive() || (isVeteran && !now.raft.isMember())) {
            fail(
                    folder.freeBytes() == 0
                            ? folder.explain(new IOException())
                            : "this member has been replaced, or Ratis has shut it down, so it stops. --log-level debug shows Ratis's log.");
            return;
        }
        now.upkeep.run(cluster);
        try {
            if (!now.raft.isMember()) {
                askToJoin(manifest);
            } else if (isCurrent(now)) {
                if (!now.membership.isRegistered(adminPort)) {
                    now.membership.register(adminPort, manifest.address());
                }
                leases.settleAll();
                if (isLeading()) {
                    firstReady.complete(null);
                }
            }
        } catch (ClusterException e) {
            log.debug("cluster: will try again: {}", e.explanation());
        }
    }

    /** It does not know the leader yet, and all the others refuse. */
    private void askToJoin(Manifest own) {
        byte[] newcomer = JsonMapper.shared().writeValueAsBytes(new Membership.Newcomer(own.id(), own.address()));
        for (PeerAddress other : settings.others()) {
            try {
                calls.ask(other.toString(), own.groupId(), Question.JOIN, newcomer);
            } catch (ClusterException e) {
                log.debug("cluster: not joined yet: {}", e.explanation());
            }
        }
    }

    private boolean isCurrent(Running now) {
        return now.raft.leader() != null && now.raft.isCurrent() && lagOf(now.raft) <= MOST_READY_LAG_ENTRIES;
    }

    private static long lagOf(Raft raft) {
        return Math.max(0, raft.commitIndex() - raft.appliedIndex());
    }

    private void fail(Throwable cause) {
        if (cause instanceof ReplicaException) {
            fail(folder.describe(String.valueOf(cause.getMessage())));
        } else if (cause instanceof OutOfMemoryError) {
            fail("this member ran out of memory. Give it the heap and the --max-bytes of the others.");
        } else {
            log.debug("cluster: this member has failed", cause);
            fail(folder.explain(cause));
        }
    }

    private void fail(String why) {
        if (!stopping) {
            whenFatal.accept(why);
        }
    }

    private final class Host implements LogApplier.Host, ReplicatedJobs.Host {
        @Override
        public void applied() {
            stores.countSharedBytes(replica.usedBytes());
            if (!replica.cluster().isEmpty()) {
                cluster = replica.cluster();
            }
            Running now = running;
            if (now != null) {
                now.upkeep.snapshotIfDue();
            }
        }

        @Override
        public void leaderChanged() {
            Running now = running;
            if (now != null) {
                loop.execute(now.leadership::review);
            }
        }

        @Override
        public CompletableFuture<byte[]> answer(byte[] question) {
            return CompletableFuture.supplyAsync(() -> shared.answer(question), threads);
        }

        @Override
        public void failed(Throwable cause) {
            fail(cause);
        }

        @Override
        public boolean isReady() {
            return whyNotReady() == null;
        }

        @Override
        public CompletableFuture<Void> reset(String job) {
            return CompletableFuture.runAsync(
                    () -> {
                        try {
                            shared.append(new Step.Reset(job));
                        } catch (ClusterException e) {
                            throw new CompletionException(e);
                        }
                    },
                    threads);
        }
    }
}
