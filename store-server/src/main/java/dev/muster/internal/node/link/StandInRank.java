package dev.muster.internal.node.link;

import dev.muster.internal.net.link.WholeRequests;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import io.netty.channel.EventLoop;
import io.netty.channel.embedded.EmbeddedChannel;
import io.netty.util.ReferenceCountUtil;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** A connection in memory that sends a gloo rank's requests, each after the reply to the one before. */
public final class StandInRank extends EmbeddedChannel {
    private static final int GROUPS = 2;
    private static final Blob ADDRESS = Blob.of(new byte[200]);

    private final EventLoop loop;
    private final Iterator<Request> rest;
    private final CompletableFuture<Void> done = new CompletableFuture<>();

    StandInRank(EventLoop loop, int rank, int size) {
        this.loop = loop;
        this.rest = requestsOf(rank, size).iterator();
    }

    /** What PyTorch sends as it forms the default group and a subgroup. */
    public static List<Request> requestsOf(int rank, int size) {
        List<Request> requests = new ArrayList<>(
                List.of(new Request.Validate(), new Request.Ping(1 + rank), new Request.Add("init/", 1)));
        for (int group = 0; group < GROUPS; group++) {
            String prefix = "/default_pg/" + group + "//cpu//0/";
            requests.add(new Request.Set(prefix + rank, ADDRESS));
            for (int peer = 0; peer < size; peer++) {
                requests.add(new Request.Wait(List.of(prefix + peer)));
                requests.add(new Request.Get(prefix + peer));
            }
            requests.add(new Request.Add("/default_pg/store_based_barrier_key:" + group, 1));
        }
        return requests;
    }

    /** Call it on the loop, once an agent serves this connection. It closes after the last reply. */
    CompletableFuture<Void> play() {
        while (rest.hasNext()) {
            Request request = rest.next();
            pipeline().fireChannelRead(WholeRequests.encode(request));
            if (WholeRequests.hasReply(request)) {
                return done;
            }
        }
        close();
        done.complete(null);
        return done;
    }

    @Override
    protected void handleOutboundMessage(Object reply) {
        ReferenceCountUtil.release(reply);
        // As over a socket, the agent finishes what it is doing first.
        loop.execute(this::play);
    }
}
