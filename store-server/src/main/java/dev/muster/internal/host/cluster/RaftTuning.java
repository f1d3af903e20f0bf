package dev.muster.internal.host.cluster;

import dev.muster.internal.net.tls.TlsIdentity;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.ratis.RaftConfigKeys;
import org.apache.ratis.client.RaftClientConfigKeys;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.grpc.GrpcConfigKeys;
import org.apache.ratis.grpc.GrpcTlsConfig;
import org.apache.ratis.security.TlsConf;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.thirdparty.io.netty.handler.ssl.SslProvider;
import org.apache.ratis.util.SizeInBytes;
import org.apache.ratis.util.TimeDuration;
import org.jspecify.annotations.Nullable;

/** How Ratis is set up. */
final class RaftTuning {
    /**
     * A follower votes for nobody until this long after it last heard from its leader. With half this value, elections
     * failed under load.
     */
    static final long SHORTEST_TIMEOUT_MILLIS = 1000;

    static final long LONGEST_TIMEOUT_MILLIS = 2000;

    /** The log on disk depends on it, so it may only rise. */
    static final SizeInBytes MOST_ENTRY_SIZE = SizeInBytes.valueOf("2MB");

    static final SizeInBytes SEGMENT_SIZE = SizeInBytes.valueOf("8MB");

    private RaftTuning() {}

    static RaftProperties forClient() {
        RaftProperties properties = new RaftProperties();
        RaftClientConfigKeys.Rpc.setRequestTimeout(properties, millis(4000));
        GrpcConfigKeys.setUseEpoll(properties, false);
        GrpcConfigKeys.Client.setWorkerGroupSize(properties, 1);
        return properties;
    }

    static RaftProperties forServer(Path storage, String host, int port, boolean isAlone) {
        RaftProperties properties = forClient();
        RaftConfigKeys.Rpc.setType(properties, new WatchedRpc());
        RaftServerConfigKeys.setStorageDir(properties, List.of(storage.toFile()));
        GrpcConfigKeys.Server.setHost(properties, host);
        GrpcConfigKeys.Server.setPort(properties, port);
        GrpcConfigKeys.Server.setBossGroupSize(properties, 1);
        GrpcConfigKeys.Server.setWorkerGroupSize(properties, 1);
        setElections(properties, isAlone);
        setLog(properties);
        // Each member takes a snapshot when it stops, and otherwise when its LogApplier asks for one.
        RaftServerConfigKeys.Snapshot.setAutoTriggerEnabled(properties, true);
        RaftServerConfigKeys.Snapshot.setAutoTriggerThreshold(properties, Long.MAX_VALUE);
        RaftServerConfigKeys.Snapshot.setCreationGap(properties, 1);
        RaftServerConfigKeys.Snapshot.setRetentionFileNum(properties, 1);
        GrpcConfigKeys.Server.setInstallSnapshotRequestTimeout(properties, millis(5000));
        RaftServerConfigKeys.setStagingTimeout(properties, millis(60_000));
        // Nothing is sent to Ratis twice: the links' own numbers deduplicate.
        RaftServerConfigKeys.RetryCache.setExpiryTime(properties, millis(5000));
        return properties;
    }

    static Parameters parameters(@Nullable TlsIdentity tls) {
        Parameters parameters = new Parameters();
        if (tls != null) {
            GrpcConfigKeys.TLS.setConf(
                    parameters,
                    GrpcTlsConfig.newBuilder()
                            .setSslProvider(SslProvider.JDK)
                            .setPrivateKey(new TlsConf.PrivateKeyConf(tls.key()))
                            .setKeyCertificates(new TlsConf.CertificatesConf(tls.chain()))
                            .setTrustCertificates(new TlsConf.CertificatesConf(tls.authorities()))
                            .setMutualTls(true)
                            .build());
        }
        return parameters;
    }

    private static void setElections(RaftProperties properties, boolean isAlone) {
        RaftServerConfigKeys.Rpc.setTimeoutMin(properties, millis(SHORTEST_TIMEOUT_MILLIS));
        RaftServerConfigKeys.Rpc.setTimeoutMax(properties, millis(LONGEST_TIMEOUT_MILLIS));
        if (isAlone) {
            RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMin(properties, millis(10));
            RaftServerConfigKeys.Rpc.setFirstElectionTimeoutMax(properties, millis(20));
        }
        // By default a leader that has stepped down stays out of elections for 10 s, though it may be the only member
        // that can win.
        RaftServerConfigKeys.LeaderElection.setLeaderStepDownWaitTime(properties, millis(LONGEST_TIMEOUT_MILLIS));
        // By default Ratis shuts down a member that was frozen for a minute.
        RaftServerConfigKeys.setCloseThreshold(properties, TimeDuration.valueOf(3650, TimeUnit.DAYS));
    }

    private static void setLog(RaftProperties properties) {
        RaftServerConfigKeys.Log.setLogMetadataEnabled(properties, false);
        RaftServerConfigKeys.Log.setSegmentSizeMax(properties, SEGMENT_SIZE);
        RaftServerConfigKeys.Log.setPreallocatedSize(properties, SizeInBytes.valueOf("1MB"));
        RaftServerConfigKeys.Log.setSegmentCacheNumMax(properties, 2);
        RaftServerConfigKeys.Log.setWriteBufferSize(
                properties, SizeInBytes.valueOf(MOST_ENTRY_SIZE.getSize() + Long.BYTES));
        RaftServerConfigKeys.Log.setPurgeUptoSnapshotIndex(properties, true);
        RaftServerConfigKeys.Log.setPurgeGap(properties, 1);
        RaftServerConfigKeys.Log.Appender.setBufferByteLimit(properties, MOST_ENTRY_SIZE);
        RaftServerConfigKeys.Log.Appender.setSnapshotChunkSizeMax(properties, MOST_ENTRY_SIZE);
        RaftServerConfigKeys.Log.Appender.setWaitTimeMin(properties, TimeDuration.ZERO);
        // With the default retry policy, a member that comes back would wait up to 5 s to be noticed.
        RaftServerConfigKeys.Log.Appender.setRetryPolicy(properties, "10ms,3, 250ms," + Integer.MAX_VALUE / 2);
    }

    private static TimeDuration millis(long millis) {
        return TimeDuration.valueOf(millis, TimeUnit.MILLISECONDS);
    }
}
