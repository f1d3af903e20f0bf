package dev.muster.internal.cli;

import dev.muster.internal.net.link.WholeRequests;
import dev.muster.internal.net.transport.Transport;
import dev.muster.internal.node.hook.StandInHook;
import dev.muster.internal.node.link.StandInRank;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;

/** A process that acts as a rank under {@code muster run}, for {@link ClassCache} to record the agent. It needs no Python. */
public final class RehearsalRank {
    static final int RANKS = 2;

    private static final Duration PATIENCE = Duration.ofSeconds(30);

    private RehearsalRank() {}

    /** The arguments are the job's port and the rank. */
    public static void main(String[] args) throws IOException {
        int rank = Integer.parseInt(args[1]);
        StandInHook hook = new StandInHook(Transport.newGroup("hook").next(), System.getenv("MUSTER_AGENT"), rank);
        hook.position(-1);
        hook.hold().join();
        int id = hook.declare(RANKS, Integer.parseInt(args[0])).join().number("id");
        int port = hook.await(id).join().number("port");
        // Another program may have taken the job's port. The cache is then only a little less complete.
        if (port > 0) {
            hook.position(id);
            formGroups(rank, port);
            hook.destroyed(id).join();
        }
        hook.exit().join();
    }

    private static void formGroups(int rank, int port) throws IOException {
        try (StoreClient store =
                StoreClient.open(new InetSocketAddress(NetUtil.LOCALHOST4, port), Dialect.V2_2, PATIENCE)) {
            for (Request request : StandInRank.requestsOf(rank, RANKS)) {
                store.send(request);
                if (WholeRequests.hasReply(request)) {
                    store.receive(request);
                }
            }
        }
    }
}
