package dev.muster.internal.host.replica;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.net.link.RequestJoiner;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The state that the log builds: the same on every member, on any JVM, and after a snapshot. One thread owns it. */
public final class Replica {
    /** How long a job's page outlasts its last link. */
    public static final long KEPT_MILLIS = 10 * 60_000;

    /** Told on every member which jobs there are. */
    public interface Listing {
        /** The job is new, or has gained its first link or lost its last. */
        void listed(JobState job);

        void dropped(String job);
    }

    private final Tables tables = new Tables();
    private final @Nullable Archive archive;
    private final Map<String, JobState> jobs = new TreeMap<>();
    private final Map<Long, LinkState> links = new HashMap<>();
    private final Context context = new Context();
    private Observer observer = Observer.NONE;
    private @Nullable Listing listing;
    private Usage elsewhere = Usage.NONE;
    private @Nullable SharedSettings settings;
    private @Nullable RequestJoiner joiner;
    private volatile String cluster = "";
    private volatile int rules = Rules.FIRST;
    private volatile long diskBytes = Long.MAX_VALUE;
    private long nowMillis;
    private long lastIndex = -1;
    private long digest;

    // Running totals over all jobs but the one that is being changed, so that no step has to add up every job.
    private long otherBytes;
    private int otherStreams;
    private @Nullable JobState changing;

    private Replica(@Nullable Archive archive) {
        this.archive = archive;
    }

    /** For a log on disk, which holds the history too. */
    public static Replica durable(History history) {
        return new Replica(new Archive(history));
    }

    /** For a log in memory, which nobody else applies. */
    public static Replica inMemory() {
        return new Replica(null);
    }

    public void listTo(Listing newListing) {
        listing = newListing;
    }

    public Tables tables() {
        return tables;
    }

    public boolean isDurable() {
        return archive != null;
    }

    public Collection<JobState> jobs() {
        return Collections.unmodifiableCollection(jobs.values());
    }

    public @Nullable JobState job(String name) {
        return jobs.get(name);
    }

    /** Empty until the first leader has named it. Any thread may ask. */
    public String cluster() {
        return cluster;
    }

    /** The {@link Rules} that the log has moved to. Any thread may ask. */
    public int rules() {
        return rules;
    }

    /** What the leader's disk has room for, if that is a limit. Any thread may ask. */
    public long diskBytes() {
        return diskBytes;
    }

    /** The time of the last entry that had one. */
    public long nowMillis() {
        return nowMillis;
    }

    public long usedBytes() {
        return otherBytes + (changing == null ? 0 : changing.usedBytes());
    }

    public int streams() {
        return otherStreams + (changing == null ? 0 : changing.streams());
    }

    /** What the rest of the server uses. Only for a log in memory, as every member would have its own figures. */
    public void countElsewhere(Usage usage) {
        elsewhere = usage;
    }

    /** Throws {@link ReplicaException} if this member no longer agrees with the entry's author. */
    public void apply(long index, Entry entry) {
        if (entry.afterIndex() == lastIndex && lastIndex >= 0 && entry.digest() != digest) {
            throw new ReplicaException("its state differs from the leader's after entry " + lastIndex
                    + ". Give this member an empty folder, and use `muster cluster replace`");
        }
        long servedUntilMillis = nowMillis;
        nowMillis = Math.max(nowMillis, entry.atMillis());
        lastIndex = index;
        if (entry.rules() > rules) {
            // What a job counts for depends on the rules.
            jobs.values().forEach(job -> count(job, -1));
            rules = entry.rules();
            jobs.values().forEach(job -> count(job, 1));
        }
        for (Step step : entry.steps()) {
            apply(step, servedUntilMillis);
        }
    }

    /** An entry that lets the other members check their state against this one's. */
    public Entry entryOf(long atMillis, List<Step> steps) {
        // A log that no leader has begun has no member of an older release to wait for.
        return new Entry(cluster.isEmpty() ? Rules.NEWEST : rules, atMillis, lastIndex, digest, steps);
    }

    void observe(Observer newObserver) {
        observer = newObserver;
    }

    Archive archive() {
        return Objects.requireNonNull(archive, "a log in memory holds no history");
    }

    SharedSettings settings() {
        return Objects.requireNonNull(settings, "no leader has begun");
    }

    @Nullable
    LinkState link(long id) {
        return links.get(id);
    }

    Request join(List<Blob> pieces) {
        return Objects.requireNonNull(joiner, "no leader has begun").join(pieces);
    }

    private void use(@Nullable SharedSettings newSettings) {
        settings = newSettings;
        joiner = newSettings == null ? null : new RequestJoiner(newSettings.requests());
    }

    private void apply(Step step, long servedUntilMillis) {
        if (step instanceof Step.Hear hear) {
            change(hear.link(), (job, link) -> job.hear(link, hear));
        } else if (step instanceof Step.Delivered delivered) {
            change(delivered.link(), (job, link) -> link.delivered(delivered.number()));
        } else if (step instanceof Step.Join join) {
            join(join);
        } else if (step instanceof Step.Absent absent) {
            change(absent.link(), (job, link) -> job.drop(link));
        } else if (step instanceof Step.Lose lose) {
            change(lose.link(), (job, link) -> job.end(link, "it was away for too long"));
        } else if (step instanceof Step.Tick tick) {
            change(jobs.get(tick.job()), job -> job.apply(new Command.Tick(nowMillis)));
        } else if (step instanceof Step.Reset reset) {
            change(jobs.get(reset.job()), job -> job.apply(new Command.Reset(nowMillis)));
        } else if (step instanceof Step.LimitToDisk limit) {
            diskBytes = limit.bytes();
        } else if (step instanceof Step.Put put) {
            tables.apply(put);
        } else if (step instanceof Step.Remember remember) {
            archive().remember(remember.run(), tables);
        } else {
            lead((Step.Lead) step, servedUntilMillis);
        }
    }

    private void lead(Step.Lead lead, long servedUntilMillis) {
        boolean hasNewSettings = !lead.settings().equals(settings);
        use(lead.settings());
        if (cluster.isEmpty()) {
            cluster = lead.cluster();
            digest = cluster.hashCode();
        }
        List.copyOf(jobs.values())
                .forEach(one -> change(one, job -> job.leaderChanged(servedUntilMillis, hasNewSettings)));
    }

    private void join(Step.Join join) {
        LinkState known = links.get(join.link());
        if (known != null && known.job().name().equals(join.job())) {
            observer.joined(known);
            change(join.link(), (job, link) -> job.setAbsent(link, false));
        } else if (known != null || join.returning()) {
            observer.dismissed(
                    join.link(),
                    "the server no longer has this link. This node was out of touch for too long, or the server has lost its data");
        } else {
            try {
                change(jobs.containsKey(join.job()) ? jobs.get(join.job()) : create(join.job()), job -> {
                    LinkState link = job.add(join);
                    links.put(link.id(), link);
                    observer.joined(link);
                });
            } catch (RefusedException why) {
                observer.events().refused(null, why.reason(), new Worker(join.address(), 0, null, null), why.detail());
                observer.dismissed(
                        join.link(),
                        why.detail() + " (see the server's " + why.reason().flag() + ")");
            }
        }
    }

    /** Makes room by evicting the jobs that have been idle for longest. */
    private JobState create(String name) {
        List.copyOf(jobs.values()).stream()
                .filter(job -> nowMillis - job.idleSinceMillis() >= KEPT_MILLIS)
                .forEach(this::drop);
        if (jobs.size() + elsewhere.jobs() >= settings().maxJobs()) {
            drop(jobs.values().stream()
                    .filter(job -> job.idleSinceMillis() != Timers.NEVER)
                    .min(Comparator.comparingLong(JobState::idleSinceMillis))
                    .orElseThrow(() -> Refusal.JOBS.because("it would have been one more job; the limit is "
                            + settings().maxJobs())));
        }
        return keep(new JobState(name, context));
    }

    private void change(long id, BiConsumer<JobState, LinkState> change) {
        LinkState link = links.get(id);
        if (link != null) {
            change(link.job(), job -> change.accept(job, link));
        }
    }

    private void change(@Nullable JobState job, Consumer<JobState> change) {
        if (job == null) {
            return;
        }
        count(job, -1);
        changing = job;
        long idleSinceMillis = job.idleSinceMillis();
        try {
            change.accept(job);
        } catch (OutOfMemoryError | StackOverflowError fault) {
            if (isDurable()) {
                // The other members may have applied the step, so this one cannot go on.
                throw fault;
            }
            job.fail(fault);
        } finally {
            changing = null;
            count(job, 1);
            if (!job.hasHeardAnAgent() && job.idleSinceMillis() != Timers.NEVER) {
                drop(job);
            } else if (listing != null && job.idleSinceMillis() != idleSinceMillis) {
                listing.listed(job);
            }
        }
    }

    private JobState keep(JobState job) {
        jobs.put(job.name(), job);
        count(job, 1);
        if (listing != null) {
            listing.listed(job);
        }
        return job;
    }

    private void drop(JobState job) {
        jobs.remove(job.name());
        count(job, -1);
        if (listing != null) {
            listing.dropped(job.name());
        }
    }

    private void count(JobState job, int sign) {
        otherBytes += sign * job.usedBytes();
        otherStreams += sign * job.streams();
    }

    public void writeTo(StateWriter out) {
        out.under(rules)
                .number(rules)
                .text(cluster)
                .number(nowMillis)
                .number(lastIndex)
                .number(digest);
        out.optional(settings, shared -> shared.writeTo(out)).each(jobs.values(), job -> job.writeTo(out));
        tables.writeTo(out);
        archive().writeTo(out);
        if (rules >= Rules.THIRD) {
            out.number(diskBytes);
        }
    }

    /** Replaces the whole state. */
    public void readFrom(StateReader in) {
        List.copyOf(jobs.values()).forEach(this::drop);
        rules = Entry.requireKnownRules(in.number());
        in.under(rules);
        links.clear();
        cluster = in.text();
        nowMillis = in.number();
        lastIndex = in.number();
        digest = in.number();
        use(in.optional(() -> SharedSettings.read(in)));
        in.each(() -> keep(new JobState(in, context)).links().forEach(link -> links.put(link.id(), link)));
        tables.readFrom(in);
        archive().readFrom(in);
        diskBytes = rules >= Rules.THIRD ? in.number() : Long.MAX_VALUE;
    }

    private final class Context implements JobState.Context {
        @Override
        public SharedSettings settings() {
            return Replica.this.settings();
        }

        @Override
        public Request join(List<Blob> pieces) {
            return Replica.this.join(pieces);
        }

        @Override
        public int rules() {
            return rules;
        }

        @Override
        public long diskBytes() {
            return diskBytes;
        }

        @Override
        public long nowMillis() {
            return nowMillis;
        }

        @Override
        public long usedBytes() {
            return elsewhere.bytes() + Replica.this.usedBytes();
        }

        @Override
        public int connections() {
            return elsewhere.connections() + links.size() + streams();
        }

        @Override
        public Observer observer() {
            return observer;
        }

        @Override
        public @Nullable Archive archive() {
            return archive;
        }

        @Override
        public void digest(long value) {
            digest = 31 * digest + value;
        }

        @Override
        public void ended(LinkState link) {
            links.remove(link.id());
        }
    }

    public boolean hasLink(long id) {
        return link(id) != null;
    }
}
