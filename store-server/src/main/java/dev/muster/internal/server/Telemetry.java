package dev.muster.internal.server;

import dev.muster.internal.diagnosis.RefusedClient;
import dev.muster.internal.diagnosis.Text;
import dev.muster.internal.limits.Recent;
import dev.muster.internal.limits.Refusal;
import dev.muster.internal.runs.Ending;
import dev.muster.internal.runs.RunEvent;
import dev.muster.internal.runs.Worker;
import dev.muster.internal.transport.Clock;
import dev.muster.internal.transport.LogLimit;
import dev.muster.protocol.Operation;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Counts and logs what happens in every store. Any thread may use it. */
public final class Telemetry {
    static final int MOST_REFUSED_CLIENTS = 256;

    private static final Logger log = LoggerFactory.getLogger(Telemetry.class);
    private static final long SAME_EPISODE_MILLIS = 5 * 60_000;
    private static final int MOST_EARLY_FORMATIONS = 1024;

    private final AtomicLongArray requests = new AtomicLongArray(Operation.values().length);
    private final AtomicLongArray refusals = new AtomicLongArray(Refusal.values().length);
    private final AtomicLongArray runsEnded = new AtomicLongArray(Ending.Reason.values().length);
    private final AtomicLong runsOpened = new AtomicLong();
    private final AtomicLong fences = new AtomicLong();
    private final AtomicLong loggedRequests = new AtomicLong();
    private final AtomicLong fencedWorkers = new AtomicLong();
    private final LogLimit refusalLines = new LogLimit(log, "refused clients", 50, 10_000);
    private final LogLimit faultLines = new LogLimit(log, "failed stores", 20, 60_000);
    private final LogLimit runLines = new LogLimit(log, "runs", 10_000, 100);
    private final Map<Episode, RefusedClient> refused = Recent.map(MOST_REFUSED_CLIENTS);
    private final ArrayDeque<Long> earlyFormations = new ArrayDeque<>();
    private final Outcomes outcomes = new Outcomes();
    private @Nullable LongConsumer formed;

    private record Episode(
            @Nullable String store,
            Refusal reason,
            @Nullable String address) {}

    public Outcomes outcomes() {
        return outcomes;
    }

    public long requests(Operation operation) {
        return requests.get(indexOf(operation));
    }

    public long refusals(Refusal reason) {
        return refusals.get(indexOf(reason));
    }

    public long runsOpened() {
        return runsOpened.get();
    }

    public long runsEnded(Ending.Reason reason) {
        return runsEnded.get(indexOf(reason));
    }

    public long fences() {
        return fences.get();
    }

    public long fencedWorkers() {
        return fencedWorkers.get();
    }

    /** The listener also hears of the runs that formed before it came. It is called on a store's loop. */
    public synchronized void onFormed(LongConsumer tookMillis) {
        formed = tookMillis;
        earlyFormations.forEach(tookMillis::accept);
        earlyFormations.clear();
    }

    /** Oldest first. */
    public synchronized List<RefusedClient> recentRefusals() {
        return List.copyOf(refused.values());
    }

    /** Counts every refusal, and logs the first of each address and reason. The store is null for the admin port. */
    public synchronized void refused(@Nullable String store, Refusal reason, @Nullable Worker worker, String detail) {
        refusals.incrementAndGet(indexOf(reason));
        long now = Clock.nowMillis();
        Episode episode = new Episode(store, reason, worker == null ? null : worker.address());
        RefusedClient before = refused.remove(episode);
        if (before != null && now - before.lastAtMillis() < SAME_EPISODE_MILLIS) {
            refused.put(
                    episode,
                    new RefusedClient(store, reason, worker, detail, before.count() + 1, before.firstAtMillis(), now));
            return;
        }
        refused.put(episode, new RefusedClient(store, reason, worker, detail, 1, now, now));
        if (refusalLines.allows(now)) {
            log.warn(
                    "{}: refused {} for {}: {}{}",
                    store == null ? "admin port" : "store " + store,
                    worker == null ? "a client" : worker.describe(),
                    reason.label(),
                    Text.printable(detail),
                    reason.flag() == null ? "" : " (see " + reason.flag() + ")");
        }
    }

    public void storeFailed(String store, int connections, Throwable fault) {
        refused(
                store,
                Refusal.STORE_FAILED,
                null,
                "its store met an internal error, closed all " + connections + " connections and started empty");
        if (faultLines.allows(Clock.nowMillis())) {
            log.error("store {} failed", store, fault);
        }
    }

    /** Of all requests, those that went through a cluster's log. */
    public long loggedRequests() {
        return loggedRequests.get();
    }

    public void logged(Operation operation) {
        loggedRequests.incrementAndGet();
        requested(operation);
    }

    public void requested(Operation operation) {
        requests.incrementAndGet(indexOf(operation));
    }

    public void happened(String store, RunEvent event) {
        String what;
        if (event instanceof RunEvent.Opened opened) {
            runsOpened.incrementAndGet();
            what = "opened by " + opened.cause().describe();
        } else if (event instanceof RunEvent.Formed done) {
            noteFormed(done.tookMillis());
            what = "formed in " + done.tookMillis() + " ms";
        } else if (event instanceof RunEvent.Closed closed) {
            Ending ending = closed.ending();
            runsEnded.incrementAndGet(indexOf(ending.reason()));
            what = "closed (" + ending.reason().label() + "): "
                    + ending.reason().description()
                    + (ending.cause() == null ? "" : ": " + ending.cause().describe());
        } else {
            RunEvent.Fenced fenced = (RunEvent.Fenced) event;
            fences.incrementAndGet();
            fencedWorkers.addAndGet(fenced.workers());
            what = "fenced " + fenced.first().describe()
                    + (fenced.workers() > 1 ? " and " + (fenced.workers() - 1) + " more" : "") + ": " + fenced.why();
        }
        if (runLines.allows(Clock.nowMillis())) {
            String prefix = event.prefix().isEmpty() ? "" : " under " + Text.key(event.prefix());
            log.info("store {}: run {}{} {}", store, event.run(), prefix, what);
        }
    }

    private synchronized void noteFormed(long tookMillis) {
        if (formed != null) {
            formed.accept(tookMillis);
        } else if (earlyFormations.size() < MOST_EARLY_FORMATIONS) {
            earlyFormations.add(tookMillis);
        }
    }

    @SuppressWarnings("EnumOrdinal") // The arrays never leave this class.
    private static int indexOf(Enum<?> constant) {
        return constant.ordinal();
    }
}
