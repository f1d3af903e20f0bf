package dev.muster.internal.node.link;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.transport.Clock;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** Keeps a link going that outlives its connection. When that breaks or falls silent, it finds whichever member leads. */
final class Reconnection {
    private static final long SILENCE_MILLIS = 3 * Link.HEARTBEAT_MILLIS;

    /** A new leader has every agent to take in. */
    private static final long FIRST_SILENCE_MILLIS = 10_000;

    private static final long WATCH_MILLIS = 250;

    /** A shorter pause is no news. */
    private static final long QUIET_MILLIS = 2000;

    /** A rank in a store call cannot heed a signal. This is long enough for an election, and for a user. */
    private static final long STOPPING_PATIENCE_MILLIS = 10_000;

    private static final int MOST_STANDING = 1024;

    /** What the links of one command share. */
    record Policy(EventLoop loop, Duration giveUpAfter, BooleanSupplier isStopping, OutageNotices notices) {}

    private final Policy policy;
    private final LeaderSearch search;
    private final LinkTransport transport;
    private final LinkTransport.Listener listener;
    private final Lifeline lifeline;
    private final Future<?> watch;

    /** News of ranks that is not in the log, and so is told to each leader. */
    private final Map<Object, Frame> standing = Recent.map(MOST_STANDING);

    private long awaySinceMillis = Clock.nowMillis();
    private long heardAtMillis = awaySinceMillis;
    private long watchedAtMillis = awaySinceMillis;
    private long resumedAtMillis;
    private boolean hasBroken;

    Reconnection(
            Policy policy,
            LeaderSearch search,
            Lifeline lifeline,
            LinkTransport transport,
            LinkTransport.Listener listener) {
        this.policy = policy;
        this.search = search;
        this.transport = transport;
        this.listener = listener;
        this.lifeline = lifeline;
        long period = transport.survivesOutages() ? WATCH_MILLIS : Link.HEARTBEAT_MILLIS;
        this.watch = policy.loop.scheduleWithFixedDelay(this::watch, period, period, TimeUnit.MILLISECONDS);
    }

    boolean isAway() {
        return awaySinceMillis != Timers.NEVER;
    }

    /** A new link cannot know what outage went before it, unless its server is one that survives none. */
    long millisInTouch() {
        if (!hasBroken && !transport.survivesOutages()) {
            return Long.MAX_VALUE;
        }
        return isAway() ? 0 : Clock.nowMillis() - resumedAtMillis;
    }

    void remember(Frame frame) {
        if (frame instanceof Frame.Stall) {
            standing.put(Frame.Stall.class, frame);
        } else if (frame instanceof Frame.Pulse pulse) {
            standing.put(Frame.Pulse.class, new Frame.Pulse(pulse.isStarting(), List.of()));
        } else if (frame instanceof Frame.Judged || frame instanceof Frame.OwnState) {
            standing.put(frame.getClass(), frame);
        } else if (frame instanceof Frame.Outside outside && outside.outsider().fate() != null) {
            standing.put(outside.outsider().rank(), frame);
        } else if (frame instanceof Frame.Gpus gpus) {
            standing.put(gpus.contexts().holder(), frame);
        } else if (frame instanceof Frame.Located located && located.position().state() == Position.State.LEFT) {
            standing.put(List.of(located.position().run(), located.position().rank()), frame);
        }
    }

    void heardSomething() {
        heardAtMillis = Clock.nowMillis();
    }

    /** Returns what the server must be told afresh. */
    Collection<Frame> resumed(List<String> members) {
        resumedAtMillis = Clock.nowMillis();
        policy.notices.resumed(this, transport.server(), resumedAtMillis - awaySinceMillis);
        awaySinceMillis = Timers.NEVER;
        search.succeeded(members);
        lifeline.moveTo(transport.dialed());
        return standing.values();
    }

    void broken() {
        hasBroken = true;
        transport.disconnect();
        awaySinceMillis = Math.min(awaySinceMillis, Clock.nowMillis());
        seek();
    }

    /** A link that has once been taken does not give up at a refusal: the server may be full for now, or another member may take it. */
    void seek() {
        search.begin(
                dialed -> {
                    heardSomething();
                    transport.connect(dialed);
                },
                resumedAtMillis == 0 ? listener::lost : refusal -> {});
    }

    void stop() {
        watch.cancel(false);
        policy.notices.forget(this);
        search.stop();
        lifeline.close();
    }

    /** Only a link that survives outages has a heartbeat. */
    private boolean hasFallenSilent(long nowMillis) {
        return transport.survivesOutages()
                ? nowMillis - heardAtMillis > (isAway() ? FIRST_SILENCE_MILLIS : SILENCE_MILLIS)
                : transport.isUnanswered();
    }

    private void watch() {
        long now = Clock.nowMillis();
        if (isAway() && now - watchedAtMillis > SILENCE_MILLIS) {
            // This process was suspended, and has not been looking for a server all that time.
            awaySinceMillis = Math.min(now, awaySinceMillis + now - watchedAtMillis);
        }
        watchedAtMillis = now;
        if (transport.isConnected() && hasFallenSilent(now)) {
            broken();
        } else if (!isAway()) {
            lifeline.keepUp(transport.dialed());
        }
        long awayMillis = now - awaySinceMillis;
        long patienceMillis = policy.giveUpAfter.toMillis();
        // A connection that has just been made gets its chance, however short the patience.
        long graceMillis = transport.isConnected() ? QUIET_MILLIS : 0;
        if (!transport.isConnected() && !transport.survivesOutages() && lifeline.showsServersEnd()) {
            listener.lost("its process has ended");
        } else if (awayMillis >= patienceMillis + graceMillis) {
            listener.lost("this node gave up after " + Phrases.duration(patienceMillis) + " (--give-up-after): "
                    + search.reasons());
        } else if (awayMillis >= STOPPING_PATIENCE_MILLIS && policy.isStopping.getAsBoolean()) {
            listener.lost("this node gave up, as it was told to stop: " + search.reasons());
        } else if (awayMillis >= QUIET_MILLIS && listener.isAwaited()) {
            policy.notices.waits(this, search.reasons(), now);
        }
    }
}
