package dev.muster.internal.cli;

import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.protocol.RequestDecoder;
import java.net.InetAddress;
import java.net.SocketException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that shape the store ports. */
final class StoreOptions {
    private static final long LARGEST_VALUE_BYTES = 1L << 30;
    private static final long LARGEST_KEY_BYTES = 1L << 24;
    private static final long SMALLEST_BUDGET_BYTES = 64 * 1024;
    /** The kernel takes the timeout in milliseconds, as an int. */
    private static final Duration LONGEST_DEAD_AFTER = Duration.ofDays(14);

    enum Runs {
        AUTO,
        OFF
    }

    @Option(
            names = "--port",
            paramLabel = "PORT|off",
            converter = Flags.PortOrOff.class,
            description =
                    "The port for MASTER_PORT to name. With off, only jobs under muster run can use the server. Default: 29500.")
    int port = 29500;

    @Option(
            names = "--bind",
            paramLabel = "ADDRESS",
            converter = Flags.Address.class,
            description = "The address to listen on. Default: all, IPv4 and IPv6.")
    @Nullable
    InetAddress bind;

    @Option(
            names = "--allow",
            paramLabel = "CIDR",
            split = ",",
            converter = Flags.Range.class,
            description =
                    "Which addresses may run jobs here and read the status page. The word private stands for all private networks. Default: private networks may use --port and the metrics, and only you and root may use the rest.")
    List<AllowList> allow = new ArrayList<>();

    @Option(
            names = "--world-size",
            paramLabel = "N",
            converter = Flags.Count.class,
            description =
                    "How many ranks the job on --port has. Muster can then say how many are missing, and tell a restarted rank from a late one. Default: unknown.")
    @Nullable
    Integer worldSize;

    @Option(
            names = "--runs",
            paramLabel = "auto|off",
            description =
                    "With off, all runs share their keys as on PyTorch's own store, and Muster never disconnects a worker. Default: auto.")
    Runs runs = Runs.AUTO;

    @Option(
            names = "--rejoin-grace",
            paramLabel = "DURATION",
            description =
                    "If a worker leaves before it has met the others, give up on its run unless another replaces it within this time. Default: 0, never.")
    Duration rejoinGrace = Duration.ZERO;

    @Option(
            names = "--dead-after",
            paramLabel = "DURATION",
            description = "Treat a host as dead once it has been unreachable for this long. Default: 10m.")
    Duration deadAfter = Duration.ofMinutes(10);

    @Option(
            names = "--stall-after",
            paramLabel = "DURATION",
            description = "Say who is stuck once ranks have waited for this long. Default: 30s.")
    Duration stallAfter = Duration.ofSeconds(30);

    @Option(
            names = "--keep-prefix",
            paramLabel = "PREFIX",
            split = ",",
            description = "Keep your own keys that start with this from one run to the next. Default: none.")
    List<String> keepPrefixes = new ArrayList<>();

    // Without the fallback, the flag would turn off what its variable turned on.
    @Option(
            names = "--adopt-workers",
            fallbackValue = "true",
            description =
                    "With torchrun --rdzv_backend=c10d, make the workers use this server too, and not only torchrun itself. Default: off.")
    boolean adoptWorkers;

    @Option(
            names = "--lease-ports",
            paramLabel = "FROM-TO",
            converter = Flags.Ports.class,
            description =
                    "Lend these ports to jobs that ask for one, so that several jobs can use MASTER_ADDR at once. Default: none.")
    Flags.@Nullable PortRange leasePorts;

    @Option(
            names = "--lease-idle",
            paramLabel = "DURATION",
            description = "End a lease that has had no connection for this long. Default: 1h.")
    Duration leaseIdle = Duration.ofHours(1);

    @Option(
            names = "--max-key-length",
            paramLabel = "SIZE",
            converter = Flags.Size.class,
            description = "The longest key. Default: 64KiB.")
    long maxKeyLength = 64 * 1024;

    @Option(
            names = "--max-value-size",
            paramLabel = "SIZE",
            converter = Flags.Size.class,
            description = "The largest value. Default: 256MiB.")
    long maxValueSize = 256 * 1024 * 1024;

    @Option(
            names = "--max-keys-per-request",
            paramLabel = "N",
            converter = Flags.Count.class,
            description = "The most keys in one wait, check, multi_get or multi_set. Default: 262144.")
    int maxKeysPerRequest = 262_144;

    @Option(
            names = "--max-queue-length",
            paramLabel = "N",
            converter = Flags.Count.class,
            description = "The most items in one queue. Default: 10000000.")
    int maxQueueLength = 10_000_000;

    @Option(
            names = "--max-connections",
            paramLabel = "N",
            converter = Flags.Count.class,
            description = "The most connections of all jobs together. Default: 1000000.")
    int maxConnections = 1_000_000;

    @Option(
            names = "--max-runs",
            paramLabel = "N",
            converter = Flags.Count.class,
            description = "The most runs at a time in one job. Default: 65536.")
    int maxRuns = 65_536;

    @Option(
            names = "--max-leases",
            paramLabel = "N",
            converter = Flags.Count.class,
            description = "The most leases at a time. Default: 4096.")
    int maxLeases = 4096;

    @Option(
            names = "--max-jobs",
            paramLabel = "N",
            converter = Flags.Count.class,
            description = "The most jobs under muster run at a time. Default: 4096.")
    int maxJobs = 4096;

    @Option(
            names = "--max-bytes",
            paramLabel = "SIZE",
            converter = Flags.Size.class,
            description = "The most memory for all jobs together. Default: 40%% of the Java heap.")
    @Nullable
    Long maxBytes;

    @Option(
            names = "--max-store-bytes",
            paramLabel = "SIZE",
            converter = Flags.Size.class,
            description = "The most memory for one job. Default: --max-bytes, or a quarter of it with --lease-ports.")
    @Nullable
    Long maxStoreBytes;

    /** Throws {@link IllegalArgumentException}, naming the flag, for a value out of its range. */
    ServerSettings toSettings(long heapBytes) throws SocketException {
        // G1 rounds a large array up to whole regions, which can double what a value takes.
        long serverBytes = maxBytes != null ? maxBytes : heapBytes / 5 * 2;
        long storeBytes = maxStoreBytes != null ? maxStoreBytes : leasePorts == null ? serverBytes : serverBytes / 4;
        require(maxKeyLength <= LARGEST_KEY_BYTES, "--max-key-length must be at most 16MiB");
        require(maxValueSize <= LARGEST_VALUE_BYTES, "--max-value-size must be at most 1GiB");
        require(serverBytes >= SMALLEST_BUDGET_BYTES, "--max-bytes must be at least 64KiB");
        require(storeBytes >= SMALLEST_BUDGET_BYTES, "--max-store-bytes must be at least 64KiB");
        require(
                serverBytes <= heapBytes / 4 * 3,
                "--max-bytes must be at most three quarters of the Java heap, which is " + (heapBytes >> 20)
                        + "MiB; raise that with -Xmx in MUSTER_JAVA_OPTS, or for the image JDK_JAVA_OPTIONS");
        require(
                deadAfter.toSeconds() >= 1 && deadAfter.compareTo(LONGEST_DEAD_AFTER) <= 0,
                "--dead-after must be a duration from 1s to 14d");
        require(!leaseIdle.isZero(), "--lease-idle must be a duration above zero, such as 1h");
        require(!keepPrefixes.contains(""), "--keep-prefix must not be empty; to keep every key, use --runs off");
        require(runs == Runs.AUTO || !adoptWorkers, "--adopt-workers needs --runs auto");
        StoreSettings store = new StoreSettings(
                runs == Runs.AUTO,
                worldSize,
                rejoinGrace.toMillis(),
                stallAfter.toMillis(),
                keepPrefixes.stream().map(StoreOptions::asWireBytes).toList(),
                adoptWorkers,
                (int) maxValueSize,
                maxQueueLength,
                maxRuns);
        return new ServerSettings(
                bind,
                port,
                AllowList.of(allow),
                deadAfter,
                store,
                new RequestDecoder.Limits((int) maxKeyLength, (int) maxValueSize, maxKeysPerRequest),
                maxConnections,
                serverBytes,
                storeBytes,
                maxJobs,
                leasePorts == null
                        ? null
                        : new ServerSettings.Leasing(leasePorts.first(), leasePorts.last(), leaseIdle, maxLeases));
    }

    private static String asWireBytes(String text) {
        return new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.ISO_8859_1);
    }

    static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new IllegalArgumentException(otherwise);
        }
    }
}
