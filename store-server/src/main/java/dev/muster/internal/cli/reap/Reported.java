package dev.muster.internal.cli.reap;

import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A connection as the server sees it. One that has seats in several runs is reported once for each. */
record Reported(
        String store,
        Ends ends,
        @Nullable Run run,
        @Nullable Integer rank,
        boolean sentPid,
        Role role,
        Standing standing,
        long connectedAtMillis) {

    record Ends(InetSocketAddress client, int storePort) {}

    record Run(long number, String prefix, @Nullable Long closedAtMillis) {
        boolean isClosed() {
            return closedAtMillis != null;
        }
    }

    enum Role {
        /** A member, or its clone. */
        WORKER,
        LAUNCHER,
        CLIENT
    }

    enum Standing {
        STALE,
        MOVED_ON,
        OTHER
    }

    @Nullable
    Long runNumber() {
        return run == null ? null : run.number;
    }
}
