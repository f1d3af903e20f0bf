package dev.muster.internal.host.shared;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.net.access.AllowList;
import java.net.InetAddress;
import java.util.concurrent.atomic.AtomicInteger;

/** Decides which new connections are served, across all stores. Any thread may use it. */
public final class Admission {

    private static final int MOST_SPARE_DESCRIPTORS = 512;

    /** What a server can do without gets no more than this part of its connections. */
    private static final int SPARE_PART = 8;

    private final AllowList allowed;
    private final int maxConnections;
    private final long descriptorLimit;
    private final long spareDescriptors;
    private final AtomicInteger admitted = new AtomicInteger();
    private final AtomicInteger streams = new AtomicInteger();
    private final AtomicInteger turnedAway = new AtomicInteger();

    /** Some descriptors stay free, so that a full server can still refuse, and say so on its admin port. */
    public Admission(AllowList allowed, int maxConnections, long descriptorLimit) {
        this.allowed = allowed;
        this.maxConnections = maxConnections;
        this.descriptorLimit = descriptorLimit;
        this.spareDescriptors = Math.min(MOST_SPARE_DESCRIPTORS, descriptorLimit / 3);
    }

    public long descriptorsForConnections() {
        return descriptorLimit - spareDescriptors;
    }

    /** Throws if the connection is refused. Otherwise call {@link #left} when it closes. */
    public void admit(InetAddress peer, Runnable requireRoom) {
        if (!allowed.allows(peer)) {
            throw Refusal.NOT_ALLOWED.because("its address is not on the allow list");
        }
        requireRoom.run();
        // Counted first, so that two stores' threads cannot both take the last place.
        int count = admitted.incrementAndGet();
        if (count + streams.get() > maxConnections) {
            left();
            throw tooMany();
        } else if (count > descriptorsForConnections()) {
            left();
            throw Refusal.FILE_DESCRIPTORS.because(
                    "the server may open only " + descriptorLimit + " files; raise its limit with ulimit -n");
        }
    }

    public void left() {
        admitted.decrementAndGet();
    }

    /** Connections inside links take no descriptor. Their job's log admits them, and they are counted here. */
    public void addStreams(int count) {
        streams.addAndGet(count);
    }

    public int connections() {
        return admitted.get() + streams.get();
    }

    /** Whether so few connections are open that one more is unlikely to be missed. */
    public boolean hasPlentyOfRoom() {
        return connections() < maxConnections / SPARE_PART && admitted.get() < descriptorsForConnections() / SPARE_PART;
    }

    /** Whether there is room to keep a refused connection for a moment. Call {@link #dismissed} either way. */
    public boolean mayLinger() {
        return turnedAway.incrementAndGet() <= spareDescriptors / 2;
    }

    public void dismissed() {
        turnedAway.decrementAndGet();
    }

    private RefusedException tooMany() {
        return Refusal.CONNECTIONS.because("it would have been one more connection; the limit is " + maxConnections);
    }
}
