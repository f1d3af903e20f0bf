package dev.muster.internal.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Says at start-up which limits a job of {@code --world-size} ranks may run into. docs/server/limits.md has the sizes. */
final class WorldSizeWarnings {
    /** A rank's store, and the clones or second connection that PyTorch opens beside it. */
    private static final int CONNECTIONS_PER_RANK = 2;
    /** Those connections and its seat in the run, under any backend. */
    private static final long BYTES_PER_RANK = 8 * 1024;
    /** The key of one gloo address, and the store's records of it. */
    private static final long BYTES_BESIDE_ADDRESS = 640;
    /** The server cannot know how many groups a job will make, so it warns unless a generous number fit. */
    private static final int AMPLE_GROUPS = 32;

    /** What this server and its host allow. */
    record Room(long descriptors, int connections, long storeBytes, long backlog) {}

    private WorldSizeWarnings() {}

    static List<String> of(int worldSize, Room room) {
        List<String> warnings = new ArrayList<>();
        String flag = "--world-size " + worldSize;
        long connections = (long) worldSize * CONNECTIONS_PER_RANK;
        if (room.descriptors < connections) {
            warnings.add(
                    flag + " may need " + connections + " connections, but the limit on open files leaves room for "
                            + room.descriptors + "; raise it with ulimit -n");
        }
        if (room.connections < connections) {
            warnings.add(
                    flag + " may need " + connections + " connections, but --max-connections is " + room.connections);
        }
        String moreMemory = "raise the Java heap, --max-bytes or --max-store-bytes";
        if (room.storeBytes < worldSize * BYTES_PER_RANK) {
            warnings.add(flag + " may need " + mebibytes((double) worldSize * BYTES_PER_RANK)
                    + " under any backend, but a store may hold " + mebibytes((double) room.storeBytes) + "; "
                    + moreMemory);
        }
        // From PyTorch 2.4 an address holds a number for each peer. Up to 2.1 it holds a whole socket address for each.
        long address = 154 + 8L * worldSize;
        // Those releases also store each rank's host name, under a key of its own.
        long oldAddress = 136L * (worldSize - 1) + BYTES_BESIDE_ADDRESS;
        if (groupsThatFit(worldSize, address, room) < AMPLE_GROUPS) {
            warnings.add(flag + " under gloo: each group of all ranks takes " + groupSize(worldSize, address)
                    + ", so a store of " + mebibytes((double) room.storeBytes) + " has room for "
                    + groupsThatFit(worldSize, address, room) + " (up to PyTorch 2.1: "
                    + groupSize(worldSize, oldAddress) + ", room for " + groupsThatFit(worldSize, oldAddress, room)
                    + "). If the job makes more gloo groups, " + moreMemory);
        }
        if (room.backlog < worldSize) {
            warnings.add(flag + " is above net.core.somaxconn (" + room.backlog
                    + "), so ranks that connect at once may be delayed; raise it with sysctl");
        }
        return warnings;
    }

    private static long groupsThatFit(int worldSize, long addressBytes, Room room) {
        // The last 3/16 of a store are a reserve, which is rationed and closed to large values.
        long bytesPerRank = room.storeBytes / 16 * 13 / worldSize;
        return Math.max(0, bytesPerRank - BYTES_PER_RANK) / (addressBytes + BYTES_BESIDE_ADDRESS);
    }

    private static String groupSize(int worldSize, long addressBytes) {
        return mebibytes((double) worldSize * (addressBytes + BYTES_BESIDE_ADDRESS));
    }

    private static String mebibytes(double bytes) {
        return String.format(Locale.ROOT, "%.1f MiB", bytes / (1 << 20));
    }
}
