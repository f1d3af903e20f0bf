package dev.muster.internal.host.cluster;

import dev.muster.internal.core.time.Timers;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.Log;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.host.replica.Sequencer;
import dev.muster.internal.host.telemetry.Telemetry;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.transport.Clock;
import io.netty.channel.EventLoop;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.apache.ratis.protocol.RaftPeerId;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a {@link Sequencer} for as long as this member leads. The replica's loop owns it. */
final class Leadership {
    private static final Logger log = LoggerFactory.getLogger(Leadership.class);

    /**
     * A leader that was paused this long starts its {@link LeaderTerm} afresh. Its agents may have disconnected
     * meanwhile, and the pause must not count against them.
     */
    private static final long LONGEST_PAUSE_MILLIS = 2 * Link.HEARTBEAT_MILLIS;

    /** A leader whose disk hangs must not look alive to its agents. */
    private static final long LONGEST_APPEND_MILLIS = 10_000;

    private final EventLoop loop;
    private final Replica replica;
    private final DataFolder folder;
    private final LongSupplier jobsClock;
    private final Raft raft;
    private final Membership membership;
    private final Telemetry telemetry;
    private final Sequencer.Terms terms;
    private final Consumer<Throwable> whenFailed;
    private volatile @Nullable LeaderTerm leading;
    private int handOvers;
    private boolean stopped;
    private long reviewedAtMillis = Clock.nowMillis();

    Leadership(
            RunningMember.Parts parts,
            Raft raft,
            Membership membership,
            Sequencer.Terms terms,
            Consumer<Throwable> whenFailed) {
        this.whenFailed = whenFailed;
        this.loop = parts.loop();
        this.replica = parts.replica();
        this.folder = parts.folder();
        this.jobsClock = parts.jobs()::nowMillis;
        this.raft = raft;
        this.membership = membership;
        this.telemetry = parts.stores().telemetry();
        this.terms = terms;
        loop.scheduleWithFixedDelay(() -> guarded(this::review), 0, Sequencer.TICK_MILLIS, TimeUnit.MILLISECONDS);
    }

    /** Any thread may ask. */
    boolean isServing() {
        LeaderTerm now = leading;
        return now != null && now.hasBegun;
    }

    /** Null unless this member leads. */
    @Nullable
    Sequencer sequencer() {
        LeaderTerm now = leading;
        return now == null ? null : now.sequencer;
    }

    /** Passes the lead to another member if one is up. It blocks, so not for the loop. */
    void handOver() {
        RaftPeerId successor = raft.leadingTerm() < 0 ? null : raft.successor();
        if (successor == null) {
            return;
        }
        // The successor does not wait for the lease to end, so nothing may be served from now on. The links stay open
        // until it leads, as agents that were looking for it would only slow it down.
        loop.submit(() -> ++handOvers).awaitUninterruptibly();
        try {
            raft.handOverTo(successor);
            log.info("cluster: handed over to member {}", successor);
        } catch (ClusterException e) {
            log.warn("cluster: could not hand over to member {}: {}", successor, e.explanation());
        } finally {
            loop.execute(() -> {
                handOvers--;
                endTerm();
            });
        }
    }

    /** Any thread may call it. */
    void stop() {
        loop.submit(() -> {
                    stopped = true;
                    endTerm();
                })
                .awaitUninterruptibly();
    }

    /** Any thread may call it. */
    void reviewSoon() {
        loop.execute(() -> guarded(this::review));
    }

    /**
     * Runs the task, and stops this member if it throws. A half-finished round would leave every link waiting, while
     * another member can take over.
     */
    private void guarded(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException | Error e) {
            whenFailed.accept(e);
        }
    }

    private void review() {
        if (handOvers > 0) {
            return;
        }
        long now = Clock.nowMillis();
        long term = stopped || folder.isFull() ? -1 : raft.leadingTerm();
        LeaderTerm current = leading;
        if (current != null
                && (current.term != term
                        || now - reviewedAtMillis > LONGEST_PAUSE_MILLIS
                        || now - current.appendingSinceMillis > LONGEST_APPEND_MILLIS)) {
            current.end();
            current = null;
        }
        reviewedAtMillis = now;
        if (current != null) {
            current.lease.answered(now - raft.majorityMillisAgo(), Clock.nowMillis());
            current.sequencer.tick();
        } else if (term >= 0) {
            leading = new LeaderTerm(term);
        }
    }

    private void endTerm() {
        LeaderTerm current = leading;
        if (current != null) {
            current.end();
        }
    }

    private final class LeaderTerm implements Log {
        final long term;
        final LeaderLease lease = new LeaderLease();
        final Sequencer sequencer;
        volatile boolean hasBegun;
        long appendingSinceMillis = Timers.NEVER;

        LeaderTerm(long term) {
            this.term = term;
            this.sequencer = new Sequencer(replica, this, telemetry, terms);
        }

        @Override
        public long nowMillis() {
            return jobsClock.getAsLong();
        }

        @Override
        public void append(Entry entry, Runnable whenApplied) {
            if (handOvers > 0) {
                return;
            } else if (folder.isFull()) {
                loop.execute(this::end);
                return;
            }
            long sentAtMillis = Clock.nowMillis();
            appendingSinceMillis = sentAtMillis;
            var unused = raft.append(term, entry.toBytes())
                    .whenCompleteAsync(
                            (applied, failure) -> {
                                if (failure == null && raft.leadingTerm() == term) {
                                    lease.committed(sentAtMillis);
                                    appendingSinceMillis = Timers.NEVER;
                                    hasBegun = true;
                                    guarded(whenApplied);
                                } else if (handOvers == 0) {
                                    end();
                                }
                            },
                            loop);
        }

        @Override
        public boolean holdsLease() {
            return handOvers == 0 && lease.isHeld(Clock.nowMillis()) && raft.leadingTerm() == term;
        }

        @Override
        public void soon(Runnable task) {
            loop.execute(() -> guarded(task));
        }

        @Override
        public List<String> members() {
            return membership.adminPorts();
        }

        void end() {
            if (equals(leading)) {
                leading = null;
                sequencer.stop();
            }
        }
    }
}
