package dev.muster.internal.host.ports;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.host.shared.LeaseException;
import dev.muster.internal.host.shared.LeaseException.Kind;
import dev.muster.internal.host.shared.ServerResources;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.net.transport.LogLimit;
import io.netty.channel.EventLoopGroup;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The stores on leased ports. Granting or releasing a lease blocks on a store's loop, so never do it from one. */
public final class Leases {
    private static final Logger log = LoggerFactory.getLogger(Leases.class);

    private final ServerSettings.Leasing settings;
    private final ServerResources shared;
    private final EventLoopGroup loops;
    private final Map<String, StorePort> byName = new ConcurrentSkipListMap<>();
    private final Map<String, Long> askedAtMillis = new HashMap<>();
    /** A freed port goes to the back, so that its job's stragglers are long gone when it is used again. */
    private final ArrayDeque<Integer> freePorts = new ArrayDeque<>();

    private final LogLimit lines = new LogLimit(log, "leases", 10_000, 100);

    public Leases(ServerSettings.Leasing settings, ServerResources shared, EventLoopGroup loops) {
        this.settings = settings;
        this.shared = shared;
        this.loops = loops;
        // A server that always began at the first port would give new jobs the ports of its predecessor's.
        int count = settings.lastPort() - settings.firstPort() + 1;
        int start = ThreadLocalRandom.current().nextInt(count);
        for (int i = 0; i < count; i++) {
            freePorts.add(settings.firstPort() + (start + i) % count);
        }
    }

    public Collection<StorePort> all() {
        return byName.values();
    }

    @Nullable
    public StorePort find(String name) {
        return byName.get(name);
    }

    public synchronized StorePort lease(String name, @Nullable Integer worldSize, boolean draining)
            throws LeaseException {
        StorePort store = byName.get(name);
        if (store == null && draining) {
            throw new LeaseException(Kind.DRAINING, "the server is shutting down and gives no new leases");
        } else if (store == null) {
            store = open(name, worldSize);
        } else {
            LeaseException.requireSize(name, store.worldSize(), worldSize);
        }
        askedAtMillis.put(name, Clock.nowMillis());
        return store;
    }

    public synchronized void reopen(String name, @Nullable Integer worldSize, int port) throws LeaseException {
        StorePort store =
                new StorePort(name, true, shared.settings().store().withWorldSize(worldSize), shared, loops.next());
        try {
            store.listen(shared.settings().bind(), port);
        } catch (IOException taken) {
            throw new LeaseException(Kind.EXHAUSTED, "port " + port + " cannot be opened: " + taken.getMessage());
        }
        freePorts.remove(port);
        byName.put(name, store);
        askedAtMillis.put(name, Clock.nowMillis());
    }

    public synchronized boolean release(String name, String why) {
        StorePort store = byName.remove(name);
        if (store == null) {
            return false;
        }
        askedAtMillis.remove(name);
        store.close().join();
        // A lease from before a restart may be outside today's range.
        if (store.port() >= settings.firstPort() && store.port() <= settings.lastPort()) {
            freePorts.add(store.port());
        }
        if (lines.allows(Clock.nowMillis())) {
            log.info("job {}: port {} {}", name, store.port(), why);
        }
        return true;
    }

    /** Whether a job has asked for its port since that port last had a connection, and so is about to connect. */
    public synchronized boolean anyAwaitsItsJob() {
        return byName.values().stream().anyMatch(store -> askedAt(store) >= store.idleSinceMillis());
    }

    public synchronized void expireIdle() {
        for (StorePort store : List.copyOf(byName.values())) {
            long since = Math.max(store.idleSinceMillis(), askedAt(store));
            if (Clock.nowMillis() - since >= settings.idle().toMillis()) {
                try {
                    release(store.name(), "expired after --lease-idle with no connection");
                } catch (CompletionException e) {
                    // If it escaped, the scheduler would never call again, and no lease would expire.
                    log.error("job {}: its store did not close cleanly", store.name(), e);
                }
            }
        }
    }

    private long askedAt(StorePort store) {
        return askedAtMillis.getOrDefault(store.name(), Timers.NEVER);
    }

    private StorePort open(String name, @Nullable Integer worldSize) throws LeaseException {
        if (askedAtMillis.size() >= settings.maxLeases()) {
            throw exhausted("all " + settings.maxLeases() + " leases are taken; release one, or raise --max-leases");
        }
        ServerSettings server = shared.settings();
        StorePort store = new StorePort(name, true, server.store().withWorldSize(worldSize), shared, loops.next());
        String lastFailure = "";
        for (int untried = freePorts.size(); untried > 0; untried--) {
            int port = freePorts.remove();
            try {
                store.listen(server.bind(), port);
            } catch (IOException taken) {
                lastFailure = " (port " + port + ": " + taken.getMessage() + ")";
                freePorts.add(port);
                continue;
            }
            byName.put(name, store);
            if (lines.allows(Clock.nowMillis())) {
                log.info("job {}: port {} leased", name, port);
            }
            return store;
        }
        throw exhausted("no port from " + settings.firstPort() + " to " + settings.lastPort() + " is free: "
                + askedAtMillis.size() + " are leased and " + freePorts.size()
                + " cannot be opened" + lastFailure + "; release a lease, or widen --lease-ports");
    }

    private LeaseException exhausted(String message) {
        shared.telemetry().refused(null, Refusal.LEASES, null, message);
        return new LeaseException(Kind.EXHAUSTED, message);
    }
}
