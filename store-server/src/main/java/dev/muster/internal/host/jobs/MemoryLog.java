package dev.muster.internal.host.jobs;

import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.Log;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.host.replica.Step;
import dev.muster.internal.host.shared.ServerResources;
import dev.muster.internal.net.transport.Clock;
import io.netty.channel.EventLoop;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The log of a server without a data folder. It applies each entry at once, and keeps none. Its host's loop owns it. */
final class MemoryLog implements Log, JobHost.Leader {
    private static final Logger log = LoggerFactory.getLogger(MemoryLog.class);

    private final EventLoop loop;
    private final ServerResources shared;
    private final IntSupplier jobsOfAllHosts;
    private final long stallAfterMillis;
    private final Replica replica = Replica.inMemory();
    private final JobHost host;
    private @Nullable Sequencer sequencer;
    private long lastIndex;
    private boolean isTickDue;
    private boolean isClosed;

    MemoryLog(EventLoop loop, ServerResources shared, long stallAfterMillis, IntSupplier jobsOfAllHosts) {
        this.loop = loop;
        this.shared = shared;
        this.stallAfterMillis = stallAfterMillis;
        this.jobsOfAllHosts = jobsOfAllHosts;
        this.host = new JobHost(loop, replica, this, shared);
    }

    JobHost host() {
        return host;
    }

    /** Any thread may call it. */
    CompletableFuture<Void> close() {
        return CompletableFuture.runAsync(
                () -> {
                    isClosed = true;
                    if (sequencer != null) {
                        sequencer.abandon("the server is stopping");
                    }
                },
                loop);
    }

    @Override
    public @Nullable Sequencer sequencer() {
        if (sequencer == null && !isClosed) {
            Step.Lead lead = new Step.Lead(shared.settings().forJobs(false), "");
            sequencer = new Sequencer(
                    replica,
                    this,
                    shared.telemetry(),
                    new Sequencer.Terms(
                            lead,
                            stallAfterMillis,
                            shared.settings().deadAfter().toMillis(),
                            ErrorTexts::isFollowOn));
        }
        return isClosed ? null : sequencer;
    }

    /** Frames that waited for the other links to be read would outlive a collection, and the collector would copy them. */
    @Override
    public void caughtUp() {
        if (sequencer != null) {
            guarded(sequencer::drain);
        }
    }

    @Override
    public boolean isReady() {
        return true;
    }

    @Override
    public CompletableFuture<Void> reset(String job) {
        return CompletableFuture.runAsync(
                () -> append(replica.entryOf(nowMillis(), List.of(new Step.Reset(job))), () -> {}), loop);
    }

    @Override
    public long nowMillis() {
        return Clock.nowMillis();
    }

    @Override
    public void append(Entry entry, Runnable whenApplied) {
        replica.countElsewhere(
                host.usageElsewhere(jobsOfAllHosts.getAsInt() - host.keptJobs().size()));
        replica.apply(++lastIndex, entry);
        host.applied();
        tickSoon();
        whenApplied.run();
    }

    @Override
    public boolean holdsLease() {
        return true;
    }

    @Override
    public void soon(Runnable task) {
        if (!loop.isShuttingDown()) {
            loop.execute(() -> guarded(task));
        }
    }

    @Override
    public List<String> members() {
        return List.of();
    }

    /** Ticks stop when nothing waits for one, so that a job which is training wakes nobody. */
    private void tickSoon() {
        if (!isTickDue && !loop.isShuttingDown()) {
            isTickDue = true;
            loop.schedule(() -> guarded(this::tick), Sequencer.TICK_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private void tick() {
        isTickDue = false;
        Sequencer current = sequencer();
        if (current != null) {
            current.tick();
            if (current.needsTicks()) {
                tickSoon();
            }
        }
    }

    /** A round that broke off would leave every link waiting. The next sequencer ends what this one's links have left. */
    private void guarded(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException | Error fault) {
            log.error("closing the links of some jobs after an internal error", fault);
            Sequencer broken = sequencer;
            sequencer = null;
            if (broken != null) {
                broken.dismissAll("the server met an internal error");
            }
            tickSoon();
        }
    }
}
