package dev.muster.internal.host.cluster;

import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.HistoryFile;
import dev.muster.internal.explain.history.HistorySink;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.jobs.JobHost;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.replica.ReplicaException;
import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.host.replica.Step;
import dev.muster.internal.net.transport.PeerAddress;
import dev.muster.internal.net.transport.Transport;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.ratis.server.RaftServer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;

/** A server with a data folder, alone or in a cluster. Without one, nothing here or in Ratis is loaded. Thread-safe. */
public final class Member {
    private static final Logger log = LoggerFactory.getLogger(Member.class);
    private static final long UPKEEP_MILLIS = 100;
    private static final long STARTING_MILLIS = 10;

    private final ClusterSettings settings;
    private final Stores stores;
    private final DataFolder folder;
    private final Consumer<String> whenFatal;
    private final EventLoop loop = Transport.newGroup("muster-replica").next();
    private final ExecutorService threads =
            Executors.newCachedThreadPool(new DefaultThreadFactory("muster-cluster", true));
    private final Replica replica;
    private final PeerCalls calls;
    private final MemberHosts hosts;
    private final PeerGate gate;
    private final SharedLog shared;
    private final @Nullable Enrolment enrolment;
    private final JobHost jobs;
    private final History kept;
    private final SharedHistory history;
    private final SharedLeases leases;
    private final CompletableFuture<Void> firstReady = new CompletableFuture<>();
    private volatile @Nullable RunningMember running;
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
        kept = history;
        replica = Replica.durable(history);
        PeerAddress self = settings.self();
        calls = new PeerCalls(self == null ? null : settings.tls());
        hosts = new MemberHosts(settings.peers());
        gate = new PeerGate(settings, stores.settings().allowed(), hosts, folder);
        shared = new SharedLog(calls, folder);
        enrolment = self == null ? null : new Enrolment(settings, self, calls, hosts, threads);
        jobs = stores.hostJobsIn(replica, loop, new Host());
        this.history = new SharedHistory(shared, replica.tables(), name -> stores.job(name) != null);
        leases = new SharedLeases(
                stores,
                shared,
                replica.tables(),
                self == null ? null : self.host(),
                () -> Objects.requireNonNull(folder.manifest()).id());
    }

    /** Null unless the folder's volume is too small for {@code --max-bytes}. */
    public @Nullable String volumeWarning() {
        return folder.warningFor(stores.maxBytes());
    }

    /**
     * A lone server is ready when this returns. A member of a cluster goes on by itself, as the others may not be up.
     *
     * @param historyFile its runs are put in the log's history, which it then follows
     */
    public void start(int adminPort, @Nullable HistoryFile historyFile) {
        threads.execute(() -> {
            try {
                takePart(
                        new RunningMember(
                                new RunningMember.Parts(
                                        settings, stores, folder, replica, jobs, loop, threads, calls, gate, hosts,
                                        shared, leases, enrolment),
                                enrol(),
                                adminPort,
                                new Host()),
                        historyFile);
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

    public HistorySink history() {
        return history;
    }

    public SharedLeases leases() {
        return leases;
    }

    public boolean isLeading() {
        RunningMember now = running;
        return now != null && now.leadership().isServing();
    }

    public boolean hasJobs() {
        return jobs.anyJobIsLinked();
    }

    public int absentLinks() {
        return jobs.absentLinks();
    }

    public long leaderChanges() {
        RunningMember now = running;
        return now == null ? 0 : now.upkeep().leaderChanges();
    }

    public long freeBytes() {
        return folder.freeBytes();
    }

    /** Null if it is ready. */
    public @Nullable String whyNotReady() {
        RunningMember now = running;
        if (now != null) {
            return now.whyNotReady();
        }
        return enrolment == null ? "this server is starting" : enrolment.awaited();
    }

    /** What an upgrade still waits for, before the log may hold what this release's agents say; or null. */
    public @Nullable String upgradeAwaited() {
        RunningMember now = running;
        return now == null ? whyNotReady() : now.adoption().awaited();
    }

    /** The admin port of the leader, if that is another member. */
    public @Nullable String leaderElsewhere() {
        RunningMember now = running;
        return now == null ? null : now.leaderElsewhere();
    }

    /** It blocks. */
    public ClusterStatus status() {
        RunningMember now = running;
        return now != null
                ? now.status()
                : new ClusterStatus("joining", null, false, whyNotReady(), 0, -1, -1, 0, List.of(), List.of(), false);
    }

    /** Returns once the old member is out and the new one is invited. */
    public void replace(PeerAddress old, PeerAddress next) throws ClusterException {
        shared.askLeader(
                PeerQuestion.REPLACE,
                JsonMapper.shared().writeValueAsBytes(new Membership.Replacement(old.toString(), next.toString())),
                false);
    }

    /** When it returns, this member's jobs and history are as new as the answer. */
    public byte[] askLeader(PeerQuestion question, byte[] detail) throws ClusterException {
        return shared.askLeader(question, detail, true);
    }

    public void answerAsLeader(PeerQuestion question, PeerQuestion.Answerer answerer) {
        shared.answerAsLeader(question, answerer);
    }

    /** Passes the lead on, if this member has it and another can take it. */
    public void handOver() {
        RunningMember now = running;
        if (now != null) {
            now.leadership().handOver();
        }
    }

    public void close() {
        stopping = true;
        RunningMember now = running;
        if (now != null) {
            now.stop();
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
            RaftServer blank = Raft.blank(folder.raftFolder(), settings, gate);
            try (blank) {
                found = enrolment.enrol();
            }
        }
        folder.write(found);
        return found;
    }

    private void takePart(RunningMember now, @Nullable HistoryFile historyFile)
            throws IOException, InterruptedException {
        now.answerQuestions();
        running = now;
        while (!now.isOut()) {
            boolean wasReady = now.whyNotReady() == null;
            now.keepUp();
            if (wasReady && !firstReady.isDone() && (historyFile == null || historyFile.mergeInto(kept, history))) {
                firstReady.complete(null);
            }
            Thread.sleep(firstReady.isDone() || enrolment != null ? UPKEEP_MILLIS : STARTING_MILLIS);
        }
        fail(
                folder.isFull()
                        ? folder.explain(new IOException())
                        : "this member is out of its cluster, so it stops. If it was not replaced, --log-level debug shows why.");
    }

    private void fail(Throwable cause) {
        if (cause instanceof ReplicaException) {
            fail(folder.describe(String.valueOf(cause.getMessage())));
        } else if (cause instanceof OutOfMemoryError) {
            fail("this member ran out of memory. Give it the heap and the --max-bytes of the others.");
        } else if (Stream.iterate(cause, Objects::nonNull, Throwable::getCause)
                .anyMatch(IOException.class::isInstance)) {
            fail(folder.explain(cause));
        } else if (!stopping) {
            log.error("cluster: this member has failed", cause);
            fail("this member met an internal error, so it stops.");
        }
    }

    private void fail(String why) {
        if (!stopping) {
            whenFatal.accept(why);
        }
    }

    private final class Host implements LogApplier.Host, JobHost.Leader {
        @Override
        public void applied() {
            jobs.applied();
            RunningMember now = running;
            if (now != null) {
                now.upkeep().snapshotIfDue();
            }
        }

        @Override
        public void leaderChanged() {
            RunningMember now = running;
            if (now != null) {
                now.leadership().reviewSoon();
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
        public @Nullable Sequencer sequencer() {
            RunningMember now = running;
            return now == null ? null : now.leadership().sequencer();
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
