package dev.muster.internal.server;

import dev.muster.internal.limits.Refusal;
import dev.muster.internal.limits.RefusedException;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.server.LeaseException.Kind;
import dev.muster.internal.transport.Clock;
import io.netty.channel.EventLoopGroup;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The stores of jobs under {@code muster run}. Each is made for its first link, and is kept for a while after its last,
 * so that its page can be read. Any thread may use it.
 */
final class JobStores {
    private static final long KEPT_MILLIS = 10 * 60_000;

    private static final class Entry {
        final JobStore job;
        int links;
        long idleSinceMillis;

        Entry(JobStore job) {
            this.job = job;
        }
    }

    private final StorePort.Shared shared;
    private final EventLoopGroup loops;
    private final Allowance forPositions;
    private final Map<String, Entry> byName = new TreeMap<>();

    JobStores(StorePort.Shared shared, EventLoopGroup loops, Allowance forPositions) {
        this.forPositions = forPositions;
        this.shared = shared;
        this.loops = loops;
    }

    synchronized List<JobStore> all() {
        long now = Clock.nowMillis();
        List.copyOf(byName.values()).stream()
                .filter(entry -> entry.links == 0 && now - entry.idleSinceMillis >= KEPT_MILLIS)
                .forEach(this::drop);
        return byName.values().stream().map(entry -> entry.job).toList();
    }

    synchronized @Nullable JobStore find(String name) {
        Entry entry = byName.get(name);
        return entry == null ? null : entry.job;
    }

    synchronized boolean anyIsLinked() {
        return byName.values().stream().anyMatch(entry -> entry.links > 0);
    }

    /** Counts one more link of the job, until the channel that the job then adopts has closed. */
    synchronized JobStore admit(String name, InetSocketAddress peer, boolean draining) throws LeaseException {
        Entry entry = byName.get(name);
        if (draining && (entry == null || entry.links == 0)) {
            throw new LeaseException(Kind.DRAINING, "the server is shutting down and takes no new jobs");
        }
        try {
            JobStore job = entry != null ? entry.job : create(name);
            shared.admission().admit(peer.getAddress(), job.store().memory()::requireRoomForConnection);
            byName.computeIfAbsent(name, unused -> new Entry(job)).links++;
            return job;
        } catch (RefusedException why) {
            throw refuse(why, peer, shared.telemetry());
        }
    }

    static LeaseException refuse(RefusedException why, InetSocketAddress peer, Telemetry telemetry) {
        Worker agent = new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), null, null);
        telemetry.refused(null, why.reason(), agent, why.detail());
        String flag = why.reason().flag();
        return new LeaseException(
                Kind.EXHAUSTED, why.detail() + (flag == null ? "" : " (see the server's " + flag + ")"));
    }

    private JobStore create(String name) {
        if (byName.size() >= shared.settings().maxJobs()) {
            drop(byName.values().stream()
                    .filter(entry -> entry.links == 0)
                    .min(Comparator.comparingLong(entry -> entry.idleSinceMillis))
                    .orElseThrow(() -> Refusal.JOBS.because("it would have been one more job; the limit is "
                            + shared.settings().maxJobs())));
        }
        return new JobStore(name, shared, loops.next(), forPositions, () -> linkClosed(name));
    }

    private synchronized void linkClosed(String name) {
        shared.admission().left();
        Entry entry = Objects.requireNonNull(byName.get(name), "a link has outlived its job");
        entry.links--;
        entry.idleSinceMillis = Clock.nowMillis();
        if (entry.links == 0 && !entry.job.store().hasHeardAnAgent()) {
            drop(entry);
        }
    }

    private void drop(Entry entry) {
        byName.remove(entry.job.store().name());
        entry.job.store().close();
    }
}
