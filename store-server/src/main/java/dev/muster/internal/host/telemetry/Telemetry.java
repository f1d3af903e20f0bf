package dev.muster.internal.host.telemetry;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.RunEvent;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.RefusedClient;
import dev.muster.internal.host.replica.FailedCommand;
import dev.muster.internal.host.replica.JobEvents;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.LogLimit;
import dev.muster.protocol.Operation;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Counts and logs what happens in every store. Any thread may use it. */
public final class Telemetry implements JobEvents {
    static final int MOST_REFUSED_CLIENTS = 256;

    private static final Logger log = LoggerFactory.getLogger(Telemetry.class);
    private static final long SAME_EPISODE_MILLIS = 5 * 60_000;

    /** Not Prometheus's own registry, which reads a job's environment and is for the first scrape to load. */
    private final MeterRegistry counters = new SimpleMeterRegistry();

    private final Map<Operation, Counter> requests = each(
            Operation.class,
            "muster.requests",
            "Store requests received",
            "operation",
            operation -> operation.name().toLowerCase(Locale.ROOT));
    private final Map<Refusal, Counter> refusals =
            each(Refusal.class, "muster.refusals", "Clients turned away", "reason", Refusal::label);
    private final Map<Ending.Reason, Counter> runsEnded =
            each(Ending.Reason.class, "muster.runs.ended", "Runs closed", "reason", Ending.Reason::label);
    private final Counter runsOpened = counter("muster.runs.opened", "Runs opened");
    private final Counter fences = counter("muster.fences", "Times that workers who could not succeed were cut off");
    private final Counter fencedWorkers =
            counter("muster.fenced.workers", "Connections closed because they would have waited in vain");
    private final FormationTimes formationTimes = new FormationTimes();
    private final Owners owners = new Owners();
    private final Outcomes outcomes = new Outcomes(this);
    private final LogLimit refusalLines = new LogLimit(log, "refused clients", 50, 10_000);
    private final LogLimit faultLines = new LogLimit(log, "failed stores", 20, 60_000);
    private final LogLimit runLines = new LogLimit(log, "runs", 10_000, 100);
    private final Map<Episode, RefusedClient> refused = Recent.map(MOST_REFUSED_CLIENTS);
    private volatile @Nullable Counter loggedRequests;

    private record Episode(
            @Nullable String store,
            Refusal reason,
            @Nullable String address) {}

    public Owners owners() {
        return owners;
    }

    public Outcomes outcomes() {
        return outcomes;
    }

    public FormationTimes formationTimes() {
        return formationTimes;
    }

    /** Every one is exported, from zero. Asking twice gives the same counter. */
    public Counter counter(String name, String help, String... tags) {
        return Counter.builder(name).description(help).tags(tags).register(counters);
    }

    /** A counter for each constant. */
    public <E extends Enum<E>> Map<E, Counter> each(
            Class<E> kind, String name, String help, String tag, Function<E, String> label) {
        Map<E, Counter> all = new EnumMap<>(kind);
        EnumSet.allOf(kind).forEach(constant -> all.put(constant, counter(name, help, tag, label.apply(constant))));
        return all;
    }

    public MeterRegistry counters() {
        return counters;
    }

    public long refusals(Refusal reason) {
        return (long) Objects.requireNonNull(refusals.get(reason)).count();
    }

    /** Oldest first. */
    public synchronized List<RefusedClient> recentRefusals() {
        return List.copyOf(refused.values());
    }

    /** Counts every refusal, and logs the first of each address and reason. */
    @Override
    public synchronized void refused(@Nullable String store, Refusal reason, @Nullable Worker worker, String detail) {
        Objects.requireNonNull(refusals.get(reason)).increment();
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
                    store == null ? "admin port" : "job " + store,
                    worker == null ? "a client" : store == null ? "a client at " + worker.where() : worker.describe(),
                    reason.label(),
                    Text.printable(detail),
                    reason.flag() == null ? "" : " (see " + reason.flag() + ")");
        }
    }

    @Override
    public void storeFailed(String store, int connections, Throwable fault) {
        refused(
                store,
                Refusal.STORE_FAILED,
                null,
                "its store met an internal error, closed all " + connections + " connections and started empty");
        if (faultLines.allows(Clock.nowMillis())) {
            log.error("job {}: its store failed", store, fault);
        }
    }

    /** Of all requests, those that went through a cluster's log. Only a member asks, and so has this counter. */
    public Counter loggedRequests() {
        if (loggedRequests == null) {
            loggedRequests =
                    counter("muster.cluster.logged.requests", "Store requests that this member put in the log");
        }
        return loggedRequests;
    }

    @Override
    public void requested(Operation operation, boolean isOnDisk) {
        Objects.requireNonNull(requests.get(operation)).increment();
        if (isOnDisk) {
            loggedRequests().increment();
        }
    }

    @Override
    public void ended(EndedRun run, long nowMillis) {
        outcomes.ended(run, nowMillis);
    }

    @Override
    public void restarted(String store, long nowMillis) {
        outcomes.restarted(store, nowMillis);
    }

    @Override
    public void commandFailed(FailedCommand command) {
        outcomes.ended(command, Clock.nowMillis());
    }

    @Override
    public void inherit(List<EndedRun> runs, List<FailedCommand> commands) {
        outcomes.inherit(new Outcomes.News(runs, commands));
    }

    @Override
    public void happened(String store, RunEvent event) {
        String what;
        if (event instanceof RunEvent.Opened opened) {
            runsOpened.increment();
            what = "opened by " + opened.cause().describe();
        } else if (event instanceof RunEvent.Formed done) {
            formationTimes.record(done.tookMillis());
            what = "formed in " + done.tookMillis() + " ms";
        } else if (event instanceof RunEvent.Closed closed) {
            Ending ending = closed.ending();
            Objects.requireNonNull(runsEnded.get(ending.reason())).increment();
            what = "closed (" + ending.reason().label() + "): "
                    + ending.reason().description()
                    + (ending.cause() == null ? "" : ": " + ending.cause().describe());
        } else {
            RunEvent.Fenced fenced = (RunEvent.Fenced) event;
            fences.increment();
            fencedWorkers.increment(fenced.workers());
            what = "disconnected " + fenced.first().describe()
                    + (fenced.workers() > 1 ? " and " + (fenced.workers() - 1) + " more" : "") + ": " + fenced.why();
        }
        if (runLines.allows(Clock.nowMillis())) {
            String prefix = event.prefix().isEmpty() ? "" : " under " + Text.key(event.prefix());
            log.info("job {}: run {}{} {}", store, event.run(), prefix, what);
        }
    }
}
