package dev.muster.it.benchmark;

import dev.muster.it.support.Ports;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/** The ranks of one job, all driven by one thread. Eight share each loopback address, as eight share a host. */
final class Swarm implements AutoCloseable {
    static final Duration LONGEST_STEP = Duration.ofMinutes(2);

    private static final int RANKS_PER_HOST = 8;
    private static final int HOSTS_PER_SUBNET = 254;
    private static final int FIRST_PID = 1000;
    /** More could overflow the kernel's queue of connections, and a dropped SYN costs a second. */
    private static final int MOST_CONNECTING = 512;

    private static final int CONNECTS_PER_POLL = 16;

    private final List<InetSocketAddress> servers;
    private final int size;
    private final int[] sourcePorts =
            IntStream.generate(Ports::free).limit(RANKS_PER_HOST).toArray();
    private final Selector selector = Selector.open();
    private final ByteBuffer scratch = ByteBuffer.allocateDirect(256 * 1024);
    private final List<Client> clients = new ArrayList<>();
    private final List<SelectionKey> ready = new ArrayList<>();
    private int busy;

    Swarm(InetSocketAddress server, int size) throws IOException {
        this(Collections.nCopies(size, server));
    }

    /** Where each rank connects. */
    Swarm(List<InetSocketAddress> servers) throws IOException {
        this.servers = servers;
        this.size = servers.size();
    }

    /** Accepts each count from 1 to {@code most} once. */
    static LongConsumer distinctCounts(int most) {
        BitSet seen = new BitSet();
        return count -> {
            if (count < 1 || count > most || seen.get((int) count)) {
                throw new IllegalStateException(
                        "an ADD answered " + count + ", twice or out of the range 1 to " + most);
            }
            seen.set((int) count);
        };
    }

    int size() {
        return size;
    }

    /** A script for each rank. */
    List<List<Exchange>> scripts(IntFunction<List<Exchange>> ofRank) {
        return IntStream.range(0, size).mapToObj(ofRank).toList();
    }

    List<List<Exchange>> greetings(Exchange... then) {
        return greetings(size, then);
    }

    /** What PyTorch's constructor sends, followed by these exchanges. */
    static List<List<Exchange>> greetings(int size, Exchange... then) {
        Exchange validate = Exchange.send(new Request.Validate());
        Exchange countSelf = Exchange.count("init/", distinctCounts(size));
        return IntStream.range(0, size)
                .mapToObj(rank -> {
                    int pid = FIRST_PID + rank;
                    List<Exchange> script = new ArrayList<>(
                            List.of(validate, Exchange.call(new Request.Ping(pid), new Reply.Pong(pid)), countSelf));
                    script.addAll(List.of(then));
                    return script;
                })
                .toList();
    }

    /** Connects every rank, and plays its script to the end. */
    void connect(List<List<Exchange>> scripts) throws IOException {
        long deadline = deadline();
        for (int rank = 0; rank < size; rank++) {
            clients.add(new Client(rank, sourceOf(rank), servers.get(rank), selector));
            start(rank, scripts.get(rank));
            if (rank % CONNECTS_PER_POLL == 0) {
                poll(0, done -> {});
            }
            awaitAtMostBusy(MOST_CONNECTING, deadline);
        }
        finish();
    }

    /** Plays every rank's script at once, to the end. */
    void play(List<List<Exchange>> scripts) throws IOException {
        for (int rank = 0; rank < size; rank++) {
            start(rank, scripts.get(rank));
        }
        finish();
    }

    /** Disconnects every rank, and waits until the server has closed each connection. */
    void leave() throws IOException {
        for (Client client : clients) {
            client.leave();
            busy++;
        }
        finish();
    }

    void start(int rank, List<Exchange> script) throws IOException {
        Client client = clients.get(rank);
        client.play(script);
        busy += client.isBusy() ? 1 : 0;
    }

    /** Takes in what has arrived, waiting this long for it, and names each rank whose script has ended. */
    void poll(long millis, IntConsumer ended) throws IOException {
        // The selector's own set of keys is slow to walk once it has held thousands.
        ready.clear();
        if (millis == 0) {
            selector.selectNow(ready::add);
        } else {
            selector.select(ready::add, millis);
        }
        for (SelectionKey key : ready) {
            Client client = (Client) key.attachment();
            boolean wasBusy = client.isBusy();
            client.ready(scratch);
            if (wasBusy && !client.isBusy()) {
                busy--;
                ended.accept(client.rank());
            }
        }
    }

    void finish() throws IOException {
        awaitAtMostBusy(0, deadline());
    }

    @Override
    public void close() throws IOException {
        selector.close();
        for (Client client : clients) {
            client.abort();
        }
    }

    private InetSocketAddress sourceOf(int rank) throws IOException {
        int host = rank / RANKS_PER_HOST;
        byte[] address = {127, 1, (byte) (host / HOSTS_PER_SUBNET), (byte) (1 + host % HOSTS_PER_SUBNET)};
        return new InetSocketAddress(InetAddress.getByAddress(address), sourcePorts[rank % RANKS_PER_HOST]);
    }

    private void awaitAtMostBusy(int most, long deadline) throws IOException {
        while (busy > most) {
            if (System.nanoTime() - deadline > 0) {
                throw new SocketTimeoutException(busy + " ranks had no answer in " + LONGEST_STEP.toSeconds() + " s");
            }
            poll(100, done -> {});
        }
    }

    private static long deadline() {
        return System.nanoTime() + LONGEST_STEP.toNanos();
    }
}
