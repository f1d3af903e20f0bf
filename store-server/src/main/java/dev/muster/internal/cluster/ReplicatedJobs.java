package dev.muster.internal.cluster;

import dev.muster.internal.replica.Outage;
import dev.muster.internal.replica.Replica;
import dev.muster.internal.replica.SharedJob;
import dev.muster.internal.server.AgentEnd;
import dev.muster.internal.server.Allowance;
import dev.muster.internal.server.ServedJob;
import dev.muster.internal.server.ServedStore;
import dev.muster.internal.server.SharedJobs;
import dev.muster.internal.server.SlicedView;
import dev.muster.internal.server.Surveys;
import dev.muster.internal.store.StoreView;
import dev.muster.internal.time.Timers;
import dev.muster.internal.transport.Clock;
import io.netty.channel.EventLoop;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Shows the replica's jobs to the admin port. A follower shows its own copies. Any thread may call the public methods. */
final class ReplicatedJobs implements SharedJobs {
    private static final long REFRESH_SECONDS = 5;

    /** What it needs of the member. */
    interface Host {
        boolean isReady();

        CompletableFuture<Void> reset(String job);
    }

    /** What other threads may know of a job. */
    private record Glance(
            boolean hasDeclared, boolean isLinked, long stallAfterMillis, Outage outage, List<String> absentHosts) {}

    private final EventLoop loop;
    private final Replica replica;
    private final Allowance forPositions;
    private final Host host;
    private final Map<String, Job> byName = new ConcurrentSkipListMap<>();
    private volatile long lastEntryMillis;

    ReplicatedJobs(EventLoop loop, Replica replica, Allowance forPositions, Host host) {
        this.loop = loop;
        this.replica = replica;
        this.forPositions = forPositions;
        this.host = host;
    }

    @Override
    public List<ServedJob> all() {
        loop.submit(this::refresh).awaitUninterruptibly(REFRESH_SECONDS, TimeUnit.SECONDS);
        return byName.values().stream()
                .filter(job -> job.glance.hasDeclared)
                .map(ServedJob.class::cast)
                .toList();
    }

    @Override
    public @Nullable ServedJob find(String name) {
        return byName.get(name);
    }

    @Override
    public boolean isInUse(String name) {
        Job job = byName.get(name);
        return job != null && job.glance.isLinked;
    }

    @Override
    public boolean isReady() {
        return host.isReady();
    }

    public boolean anyIsInUse() {
        return byName.keySet().stream().anyMatch(this::isInUse);
    }

    public int absentLinks() {
        return byName.values().stream()
                .mapToInt(job -> job.absentHosts().size())
                .sum();
    }

    Job join(String name, AgentEnd link) {
        SharedJob shared = Objects.requireNonNull(replica.job(name));
        // After a fail-over every link comes back, and listing the absent ones for each would take quadratic time.
        Job known = byName.get(name);
        Job job = show(shared, known == null ? shared.absentHosts() : known.glance.absentHosts);
        job.links.add(link);
        job.surveys.joined(link);
        return job;
    }

    private void refresh() {
        List<SharedJob> kept = replica.jobs().stream()
                .filter(job -> Clock.nowMillis() - job.idleSinceMillis() < Replica.KEPT_MILLIS)
                .toList();
        byName.keySet().retainAll(kept.stream().map(SharedJob::name).collect(Collectors.toSet()));
        kept.forEach(job -> show(job, job.absentHosts()));
        lastEntryMillis = replica.nowMillis();
    }

    private Job show(SharedJob shared, List<String> absentHosts) {
        Job job = byName.computeIfAbsent(shared.name(), unused -> new Job(shared));
        job.shared = shared;
        job.glance = glanceAt(shared, absentHosts);
        return job;
    }

    private static Glance glanceAt(SharedJob job, List<String> absentHosts) {
        return new Glance(
                job.hasHeardAnAgent(),
                job.idleSinceMillis() == Timers.NEVER,
                job.stallAfterMillis(),
                job.outage(),
                absentHosts);
    }

    final class Job implements ServedJob, ServedStore {
        private final String name;
        private final Surveys surveys = new Surveys(loop, forPositions);
        private final Set<AgentEnd> links = ConcurrentHashMap.newKeySet();
        private SharedJob shared;
        private volatile Glance glance;

        private Job(SharedJob shared) {
            this.name = shared.name();
            this.shared = shared;
            this.glance = glanceAt(shared, List.of());
        }

        @Override
        public ServedStore store() {
            return this;
        }

        @Override
        public Surveys surveys() {
            return surveys;
        }

        @Override
        public Collection<AgentEnd> links() {
            return Collections.unmodifiableSet(links);
        }

        @Override
        public long stallAfterMillis(long ofServer) {
            long now = Clock.nowMillis();
            Outage outage =
                    host.isReady() || !glance.isLinked ? glance.outage : glance.outage.followedBy(lastEntryMillis, now);
            return outage.stretch(glance.stallAfterMillis < 0 ? ofServer : glance.stallAfterMillis, now);
        }

        @Override
        public List<String> absentHosts() {
            return glance.absentHosts;
        }

        @Override
        public boolean isReplicated() {
            return true;
        }

        @Override
        public String name() {
            return name;
        }

        @Override
        public int port() {
            return 0;
        }

        @Override
        public boolean leased() {
            return false;
        }

        @Override
        public CompletableFuture<StoreView> view() {
            return SlicedView.take(loop, () -> {}, () -> shared.beginView(Clock.nowMillis()), () -> 0);
        }

        @Override
        public CompletableFuture<Void> reset() {
            return host.reset(name);
        }

        void left(AgentEnd link) {
            links.remove(link);
            surveys.left(link);
        }
    }
}
