package dev.muster.internal.node.link;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.net.link.Survival;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.PeerAddress;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Dials every member at once, again and again, until one takes the link. So a frozen member holds nothing up. */
final class LeaderSearch {
    private static final long SHORTEST_PAUSE_MILLIS = 75;
    private static final long LONGEST_PAUSE_MILLIS = 500;

    /** The pause is this part of how long the search has lasted. */
    private static final int PAUSES_PER_SEARCH = 10;

    private static final int MOST_LEARNT = 16;

    private final EventLoop loop;
    private final Dialer dialer;
    private final String job;
    private final Survival survival;
    private final List<InetSocketAddress> given;
    private final Set<InetSocketAddress> learnt = Recent.set(MOST_LEARNT);

    /** The names that are being looked up, and the addresses that are being dialled. */
    private final Set<InetSocketAddress> busy = new HashSet<>();

    private final Map<String, String> reasons = new TreeMap<>();
    private @Nullable Consumer<Dialer.Dialed> found;
    private Consumer<String> refused = reason -> {};
    private @Nullable Future<?> next;
    private long beganAtMillis = Timers.NEVER;

    LeaderSearch(EventLoop loop, Dialer dialer, String job, Dialer.Dialed first) {
        this.loop = loop;
        this.dialer = dialer;
        this.job = job;
        this.survival = first.survival();
        // Without a data folder, no other server has the link.
        this.given = survival == Survival.OUTAGES
                ? dialer.servers()
                : List.of(PeerAddress.parse(first.server()).unresolved());
    }

    /** @param whenRefused told of a refusal that waiting will not cure. The search goes on unless it is stopped. */
    void begin(Consumer<Dialer.Dialed> whenFound, Consumer<String> whenRefused) {
        found = whenFound;
        refused = whenRefused;
        boolean isFresh = beganAtMillis == Timers.NEVER;
        beganAtMillis = Math.min(beganAtMillis, Clock.nowMillis());
        // A member that takes links only to drop them must not be dialled without a pause.
        next = loop.schedule(this::round, isFresh ? 0 : pauseMillis(), TimeUnit.MILLISECONDS);
    }

    /** A server has resumed the link, and has named the admin ports of these members. */
    void succeeded(List<String> members) {
        beganAtMillis = Timers.NEVER;
        reasons.clear();
        if (!members.isEmpty()) {
            learnt.clear();
            members.forEach(this::learn);
        }
    }

    void stop() {
        found = null;
        if (next != null) {
            next.cancel(false);
        }
    }

    /** What each member last answered. */
    String reasons() {
        return reasons.isEmpty() ? "no answer has come yet" : String.join("; ", reasons.values());
    }

    private void round() {
        Stream.concat(given.stream(), learnt.stream()).toList().forEach(this::lookUp);
        next = loop.schedule(this::round, pauseMillis(), TimeUnit.MILLISECONDS);
    }

    private long pauseMillis() {
        return Math.max(
                SHORTEST_PAUSE_MILLIS,
                Math.min(LONGEST_PAUSE_MILLIS, (Clock.nowMillis() - beganAtMillis) / PAUSES_PER_SEARCH));
    }

    private void lookUp(InetSocketAddress name) {
        if (busy.add(name)) {
            dialer.lookUp(List.of(name)).thenAccept(addresses -> {
                busy.remove(name);
                addresses.forEach(this::dial);
            });
        }
    }

    private void dial(InetSocketAddress server) {
        if (found == null || !busy.add(server)) {
            return;
        }
        dialer.redial(
                server,
                job,
                survival,
                dialed -> {
                    busy.remove(server);
                    Consumer<Dialer.Dialed> waiting = found;
                    if (waiting == null) {
                        Objects.requireNonNull(dialed.pipe()).close();
                    } else {
                        stop();
                        waiting.accept(dialed);
                    }
                },
                failure -> {
                    busy.remove(server);
                    if (found != null) {
                        reasons.put(Dialer.nameOf(server), failure.message());
                        InetSocketAddress leader = learn(failure.leader());
                        if (leader != null) {
                            lookUp(leader);
                        } else if (failure.kind() == Dialer.Failure.Kind.REFUSED) {
                            refused.accept(failure.message());
                        }
                    }
                });
    }

    /** Returns the address if it is new. */
    private @Nullable InetSocketAddress learn(String admin) {
        try {
            InetSocketAddress address = PeerAddress.parse(admin).unresolved();
            return learnt.add(address) ? address : null;
        } catch (IllegalArgumentException none) {
            return null;
        }
    }
}
