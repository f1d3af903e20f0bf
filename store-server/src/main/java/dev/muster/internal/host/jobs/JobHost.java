package dev.muster.internal.host.jobs;

import dev.muster.internal.host.replica.JobState;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.host.replica.Usage;
import dev.muster.internal.host.shared.MemoryAccount;
import dev.muster.internal.host.shared.ServerResources;
import dev.muster.internal.host.telemetry.Telemetry;
import dev.muster.internal.net.transport.Clock;
import io.netty.channel.EventLoop;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Hosts jobs under {@code muster run}: one {@link Replica} on one loop, with its links and what the admin port sees of
 * it. Any thread may call the public methods.
 */
public final class JobHost {
    private static final long REFRESH_SECONDS = 5;

    /** Whoever leads the replica's log. */
    public interface Leader {
        /** Null while another member leads. Call it on the loop. */
        @Nullable
        Sequencer sequencer();

        /** A link has no more frames to read, for now. */
        default void caughtUp() {}

        /** Whether this server can serve the jobs, or can point to one that does. */
        boolean isReady();

        CompletableFuture<Void> reset(String job);
    }

    private final EventLoop loop;
    private final Replica replica;
    private final Leader leader;
    private final ServerResources shared;
    private final MemoryAccount memory;
    private final Map<String, HostedJob> byName = new ConcurrentHashMap<>();
    private final AtomicInteger openLinks = new AtomicInteger();
    private int countedStreams;
    private volatile long lastEntryMillis;
    private volatile long aheadMillis;

    JobHost(EventLoop loop, Replica replica, Leader leader, ServerResources shared) {
        this.loop = loop;
        this.replica = replica;
        this.leader = leader;
        this.shared = shared;
        this.memory = shared.newAccount();
        replica.listTo(new Replica.Listing() {
            @Override
            public void listed(JobState job) {
                byName.computeIfAbsent(job.name(), unused -> new HostedJob(JobHost.this, job, shared.forPositions()))
                        .refreshAllButAbsences();
            }

            @Override
            public void dropped(String job) {
                Optional.ofNullable(byName.remove(job)).ifPresent(HostedJob::dropped);
            }
        });
    }

    /** Call it on the loop, after each entry. */
    public void applied() {
        memory.setState(replica.usedBytes());
        shared.admission().addStreams(replica.streams() - countedStreams);
        countedStreams = replica.streams();
        lastEntryMillis = replica.nowMillis();
        aheadMillis = Math.max(aheadMillis, lastEntryMillis - Clock.nowMillis());
    }

    /** The time in its jobs. That never goes back, so after a leader with a fast clock it stays ahead of this host's. */
    public long nowMillis() {
        return Clock.nowMillis() + aheadMillis;
    }

    /** Whether any node still has a link, in touch or not. */
    public boolean anyJobIsLinked() {
        return byName.values().stream().anyMatch(HostedJob::isLinked);
    }

    public int absentLinks() {
        return byName.values().stream()
                .mapToInt(job -> job.absences().hosts().size())
                .sum();
    }

    /** Those that have declared anything or are starting, as they are now. It blocks. */
    List<HostedJob> shownJobs(Predicate<String> alsoShown) {
        if (!byName.isEmpty()) {
            loop.submit(() -> byName.values().forEach(HostedJob::refresh))
                    .awaitUninterruptibly(REFRESH_SECONDS, TimeUnit.SECONDS);
        }
        return byName.values().stream()
                .filter(job ->
                        (job.hasDeclared() || job.isStarting() || alsoShown.test(job.name())) && !job.hasExpired())
                .toList();
    }

    /** With those that have expired, and wait to be evicted. */
    Map<String, HostedJob> keptJobs() {
        return Collections.unmodifiableMap(byName);
    }

    /** What the server's direct stores and its other hosts use. Call it on the loop. */
    Usage usageElsewhere(int jobsElsewhere) {
        return new Usage(
                memory.stateInOtherStores(),
                shared.admission().connections() - openLinks.get() - countedStreams,
                jobsElsewhere);
    }

    void countLinks(int change) {
        openLinks.addAndGet(change);
    }

    /** Whether the link has not ended, in touch or not. Call it on the loop. */
    boolean hasLink(long id) {
        return replica.hasLink(id);
    }

    EventLoop loop() {
        return loop;
    }

    Leader leader() {
        return leader;
    }

    Telemetry telemetry() {
        return shared.telemetry();
    }

    boolean isDurable() {
        return replica.isDurable();
    }

    long lastEntryMillis() {
        return lastEntryMillis;
    }
}
