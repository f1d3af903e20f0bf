package dev.muster.internal.host.jobs;

import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.host.shared.ServerResources;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.EventExecutor;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A server's hosts for jobs: one on each of its loops, or with a data folder the one that the cluster shares. It admits
 * links, and chooses the host of a new job. Any thread may use it.
 */
public final class JobHosts {
    /** A name stays with its host from the admission of a link, which comes before the job is made. */
    private record Linked(JobHost host, int links) {}

    private final ServerResources shared;
    private final EventLoopGroup loops;
    private final List<MemoryLog> logs = new CopyOnWriteArrayList<>();
    private final List<JobHost> hosts = new CopyOnWriteArrayList<>();
    private final Map<String, Linked> linked = new HashMap<>();
    private int placed;

    public JobHosts(ServerResources shared, EventLoopGroup loops) {
        this.shared = shared;
        this.loops = loops;
    }

    /** Call it before any link is admitted. */
    public JobHost useDurable(EventLoop loop, Replica replica, JobHost.Leader leader) {
        JobHost host = new JobHost(loop, replica, leader, shared);
        hosts.add(host);
        return host;
    }

    /** Those that have declared anything or are starting, and any that only the leader knows to be. It blocks. */
    public List<HostedJob> shown(Predicate<String> alsoShown) {
        return hosts.stream()
                .flatMap(host -> host.shownJobs(alsoShown).stream())
                .toList();
    }

    @Nullable
    public HostedJob find(String name) {
        JobHost host = keeperOf(name);
        HostedJob job = host == null ? null : host.keptJobs().get(name);
        return job == null || job.hasExpired() ? null : job;
    }

    public boolean isReady() {
        return hosts.stream().allMatch(host -> host.leader().isReady());
    }

    /** Whether stopping this server would take a job's keys from it. */
    public synchronized boolean anyDependsOnThisServer() {
        // After a reset, a job is linked though it has no connection.
        return !logs.isEmpty() && (!linked.isEmpty() || jobsInMemory().anyMatch(HostedJob::isLinked));
    }

    /** When each job in memory last had a link. */
    public LongStream lastLinkedMillis() {
        return jobsInMemory().filter(HostedJob::hasDeclared).mapToLong(HostedJob::idleSinceMillis);
    }

    private Stream<HostedJob> jobsInMemory() {
        return logs.stream().flatMap(log -> log.host().keptJobs().values().stream());
    }

    /** Counts one more connection, until the link that it returns has closed. The log decides whether its job fits. */
    public synchronized HostedLink admit(HostedLink.Request request, Duration stallAfter, boolean draining)
            throws LeaseException {
        if (hosts.isEmpty()) {
            for (EventExecutor loop : loops) {
                logs.add(new MemoryLog((EventLoop) loop, shared, stallAfter.toMillis(), this::keptJobs));
            }
            logs.forEach(log -> hosts.add(log.host()));
        }
        String name = request.job();
        Linked before = linked.get(name);
        JobHost host = before != null ? before.host : hostFor(name);
        // A job's only link may be coming back after a reset.
        HostedJob kept = host.keptJobs().get(name);
        if (draining && before == null && !host.isDurable() && (kept == null || !kept.isLinked())) {
            throw new LeaseException(LeaseException.Kind.DRAINING, "the server is shutting down and takes no new jobs");
        }
        try {
            shared.admission().admit(request.peer().getAddress(), () -> {});
        } catch (RefusedException why) {
            throw refusal(why, request.peer());
        }
        host.countLinks(1);
        linked.put(name, new Linked(host, before == null ? 1 : before.links + 1));
        return new HostedLink(host, request, () -> release(name, host));
    }

    /** Tells the agents of jobs in memory that those are over. */
    public List<CompletableFuture<Void>> close() {
        return logs.stream().map(MemoryLog::close).toList();
    }

    private synchronized void release(String name, JobHost host) {
        shared.admission().left();
        host.countLinks(-1);
        linked.computeIfPresent(name, (unused, known) -> known.links == 1 ? null : new Linked(host, known.links - 1));
    }

    /** A host evicts only its own jobs, so on a full server a new job goes to the one whose job has been idle for longest. */
    private JobHost hostFor(String name) {
        JobHost keeper = keeperOf(name);
        if (keeper != null) {
            return keeper;
        } else if (keptJobs() < shared.settings().maxJobs()) {
            return hosts.get(Math.floorMod(placed++, hosts.size()));
        }
        return Collections.min(hosts, Comparator.comparingLong(JobHosts::longestIdleSinceMillis));
    }

    private static long longestIdleSinceMillis(JobHost host) {
        return host.keptJobs().values().stream()
                .mapToLong(HostedJob::idleSinceMillis)
                .min()
                .orElse(Timers.NEVER);
    }

    private @Nullable JobHost keeperOf(String name) {
        return hosts.stream()
                .filter(host -> host.keptJobs().containsKey(name))
                .findFirst()
                .orElse(null);
    }

    private int keptJobs() {
        int count = 0;
        for (JobHost host : hosts) {
            count += host.keptJobs().size();
        }
        return count;
    }

    private LeaseException refusal(RefusedException why, InetSocketAddress peer) {
        Worker agent = new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), null, null);
        shared.telemetry().refused(null, why.reason(), agent, why.detail());
        String flag = why.reason().flag();
        return new LeaseException(
                LeaseException.Kind.EXHAUSTED, why.detail() + (flag == null ? "" : " (see the server's " + flag + ")"));
    }
}
