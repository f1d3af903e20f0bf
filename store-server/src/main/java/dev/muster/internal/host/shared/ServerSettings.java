package dev.muster.internal.host.shared;

import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.host.replica.SharedSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.protocol.RequestDecoder;
import java.net.InetAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * How the store ports behave.
 *
 * @param bind null for every address
 * @param port {@link #NO_PORT} for a server with no default store
 * @param leasing null if no ports are leased
 */
public record ServerSettings(
        @Nullable InetAddress bind,
        int port,
        AllowList allowed,
        Duration deadAfter,
        StoreSettings store,
        RequestDecoder.Limits requestLimits,
        int maxConnections,
        long maxBytes,
        long maxStoreBytes,
        int maxJobs,
        @Nullable Leasing leasing) {
    public static final int NO_PORT = -1;

    public boolean hasPort() {
        return port != NO_PORT;
    }

    /**
     * The part that goes into a log of jobs.
     *
     * @param appliesRepeats only for the test that shows the need for deduplication
     */
    public SharedSettings forJobs(boolean appliesRepeats) {
        return new SharedSettings(
                SharedSettings.forJobs(
                        store.rejoinGraceMillis(), store.maxValueBytes(), store.maxQueueLength(), store.maxRuns()),
                requestLimits,
                maxConnections,
                maxJobs,
                maxBytes,
                maxStoreBytes,
                appliesRepeats);
    }

    public record Leasing(int firstPort, int lastPort, Duration idle, int maxLeases) {}
}
