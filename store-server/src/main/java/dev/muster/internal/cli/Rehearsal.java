package dev.muster.internal.cli;

import dev.muster.internal.node.link.SimulatedAgents;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import io.netty.channel.epoll.Epoll;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Takes a server on loopback through what jobs commonly do, for {@link ClassCache} to record. */
final class Rehearsal {
    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final String GROUP = "/default_pg/0//";
    private static final String BARRIER = "/default_pg/store_based_barrier_key:0";
    private static final int RANKS = 32;
    /** Enough for the JVM to find the code for each connection hot. JDK 25 then compiles it before any job comes. */
    private static final int ATTEMPTS = 10;

    private final InetSocketAddress admin;

    Rehearsal(int adminPort) {
        this.admin = onLoopback(adminPort);
    }

    void directJobs(int storePort) throws IOException {
        for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
            job(attempt, Collections.nCopies(RANKS, onLoopback(storePort)));
        }
    }

    /** An agent needs epoll, and a server does not. */
    void jobsBehindAgents() throws IOException, InterruptedException {
        for (int attempt = 1; attempt <= ATTEMPTS && Epoll.isAvailable(); attempt++) {
            try (SimulatedAgents agents = new SimulatedAgents(List.of(admin), RANKS)) {
                agents.link();
                job(attempt, agents.declareWithPorts());
                agents.leave();
            }
        }
    }

    private static InetSocketAddress onLoopback(int port) {
        return new InetSocketAddress(NetUtil.LOCALHOST4, port);
    }

    private void job(int attempt, List<InetSocketAddress> whereEachConnects) throws IOException {
        List<StoreClient> ranks = new ArrayList<>();
        for (int rank = 0; rank < RANKS; rank++) {
            StoreClient client = StoreClient.open(whereEachConnects.get(rank), Dialect.V2_2, PATIENCE);
            ranks.add(client);
            client.greet(attempt * RANKS + rank);
            client.add("init/", 1);
            client.set(GROUP + "cpu//0/" + rank, Blob.of("address"));
        }
        Request passed = new Request.Wait(List.of(BARRIER + ":last_worker"));
        for (StoreClient client : ranks) {
            for (int peer = 0; peer < RANKS; peer++) {
                client.get(GROUP + "cpu//0/" + peer);
            }
            client.check("/exception_dump");
            client.add(BARRIER, 1);
        }
        List<StoreClient> waiting = ranks.subList(1, RANKS);
        for (StoreClient client : waiting) {
            client.send(passed);
        }
        if (attempt == 1) {
            watch();
        }
        ranks.get(0).set(BARRIER + ":last_worker", Blob.of("1"));
        for (StoreClient client : waiting) {
            client.receive(passed);
        }
        exchangeData(ranks);
        for (StoreClient client : ranks) {
            client.send(new Request.Wait(List.of(GROUP + "never")));
        }
        for (StoreClient client : ranks) {
            client.close();
        }
    }

    private static void exchangeData(List<StoreClient> ranks) throws IOException {
        List<String> keys =
                IntStream.range(0, RANKS).mapToObj(i -> GROUP + "data/" + i).toList();
        List<Blob> values = keys.stream().map(key -> Blob.of(new byte[1024])).toList();
        StoreClient leader = ranks.get(0);
        leader.set(GROUP + "cuda//0", Blob.of("id"));
        leader.set(GROUP + "large", Blob.of(new byte[1 << 20]));
        for (StoreClient client : ranks) {
            client.get(GROUP + "cuda//0");
            client.send(new Request.Wait(keys));
            client.call(new Request.CancelWait());
        }
        leader.send(new Request.MultiSet(keys, values));
        for (StoreClient client : ranks) {
            client.call(new Request.Wait(keys));
            client.call(new Request.MultiGet(keys));
            client.get(GROUP + "large");
            client.call(new Request.Barrier(GROUP + "barrier", 1));
            client.call(new Request.CompareSet(GROUP + "state", Blob.EMPTY, Blob.of("state")));
            client.send(new Request.Append(GROUP + "log", Blob.of("line")));
            client.call(new Request.DeleteKey(GROUP + "log"));
        }
    }

    /** No route that answers in JSON: Jackson's classes in the cache would cost an idle server 7 MiB. */
    private void watch() throws IOException {
        for (String route : List.of("/readyz", "/")) {
            try (Socket socket = new Socket(admin.getAddress(), admin.getPort())) {
                socket.setSoTimeout((int) PATIENCE.toMillis());
                String request = "GET " + route + " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
                socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
                String response = new String(socket.getInputStream().readAllBytes(), StandardCharsets.ISO_8859_1);
                if (!response.startsWith("HTTP/1.1 200")) {
                    throw new IOException("GET " + route + " failed");
                }
            }
        }
    }
}
