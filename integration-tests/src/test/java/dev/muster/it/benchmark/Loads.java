package dev.muster.it.benchmark;

import static dev.muster.it.benchmark.Exchange.call;
import static dev.muster.it.benchmark.Exchange.send;
import static dev.muster.protocol.Reply.Status.READY;

import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** The traffic of each workload. Keys are named as PyTorch names them, and no request is sent ahead of a reply. */
final class Loads {
    /** The prefix of whatever an application keeps in the default group's store. */
    static final String GROUP = "/default_pg/0//";

    static final String BARRIER = "/default_pg/store_based_barrier_key:0";
    static final String BARRIER_PASSED = BARRIER + ":last_worker";

    private static final int ADDRESS_BYTES = 200;
    private static final int SMALL_BYTES = 64;
    private static final int REQUESTS_PER_LOOP = 4;
    /** Long enough for the server's first periodic work to have run. */
    private static final long IDLE_MILLIS = 1500;

    private Loads() {}

    static String addressKey(int rank) {
        return GROUP + "cpu//0/" + rank;
    }

    /** Each client loops over SET, WAIT, GET and ADD. Only the last of the passes is measured. */
    static void small(Trial trial, int clients, int requests, int passes) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(clients);
        int loops = requests / clients / REQUESTS_PER_LOOP;
        for (int pass = 0; pass < passes; pass++) {
            int first = pass * loops;
            List<List<Exchange>> scripts = swarm.scripts(rank -> smallLoops(rank, first, loops));
            trial.measure(() -> swarm.play(scripts));
        }
    }

    /** Its figures include connecting. */
    static void join(Trial trial, int clients) throws IOException, InterruptedException {
        trial.startServer();
        Swarm swarm = trial.swarm(clients);
        List<List<Exchange>> arrive =
                swarm.greetings(Exchange.count(BARRIER, Swarm.distinctCounts(clients)), send(waitFor(BARRIER_PASSED)));
        Exchange open = send(new Request.Set(BARRIER_PASSED, Blob.of("1")));
        // The last to arrive opens the barrier before it waits.
        List<Exchange> last = arrive.get(clients - 1);
        last.remove(last.size() - 1);
        List<List<Exchange>> pass = swarm.scripts(rank ->
                rank < clients - 1 ? List.of(Exchange.WAKE_UP) : List.of(open, call(waitFor(BARRIER_PASSED), READY)));
        trial.measure(() -> {
            swarm.connect(arrive);
            swarm.play(pass);
        });
        trial.perRank(clients);
    }

    static void mesh(Trial trial, int ranks) throws IOException, InterruptedException {
        mesh(trial, trial.connected(ranks), ADDRESS_BYTES);
    }

    /** Each rank publishes its address, then waits for and reads every other's, one at a time. */
    static void mesh(Trial trial, Swarm swarm, int addressBytes) throws IOException, InterruptedException {
        int ranks = swarm.size();
        List<List<Exchange>> reads = swarm.scripts(rank -> get(addressKey(rank), noise(rank, addressBytes)));
        List<List<Exchange>> scripts = swarm.scripts(rank -> {
            List<Exchange> script = new ArrayList<>();
            script.add(send(new Request.Set(addressKey(rank), noise(rank, addressBytes))));
            IntStream.range(0, ranks).filter(peer -> peer != rank).forEach(peer -> script.addAll(reads.get(peer)));
            return script;
        });
        trial.measure(() -> swarm.play(scripts));
    }

    static void allGather(Trial trial, int clients) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(clients);
        List<String> keys = keys("gather/", clients);
        List<Blob> values = values(clients, ADDRESS_BYTES);
        Exchange await = call(new Request.Wait(keys), READY);
        Exchange read = call(new Request.MultiGet(keys), new Reply.Values(values));
        List<List<Exchange>> scripts =
                swarm.scripts(rank -> List.of(send(new Request.Set(keys.get(rank), values.get(rank))), await, read));
        trial.measure(() -> swarm.play(scripts));
    }

    static void broadcast(Trial trial, int clients, int bytes) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(clients);
        String key = GROUP + "payload";
        Blob value = noise(0, bytes);
        List<Exchange> read = get(key, value);
        List<Exchange> writeAndRead = List.of(send(new Request.Set(key, value)), read.get(0), read.get(1));
        List<List<Exchange>> scripts = swarm.scripts(rank -> rank == 0 ? writeAndRead : read);
        trial.measure(() -> swarm.play(scripts));
    }

    /** All wait for the same keys, one for each client, which never come. Then they disconnect, or time out. */
    static void abandon(Trial trial, int clients) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(clients);
        List<Exchange> await = List.of(send(new Request.Wait(keys("gather/", clients))));
        parkAndLeave(trial, swarm, swarm.scripts(rank -> await));
    }

    /** Each waits for a key of its own, which never comes. Then they disconnect. */
    static void scatter(Trial trial, int clients) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(clients);
        List<String> keys = keys("scatter/", clients);
        parkAndLeave(trial, swarm, swarm.scripts(rank -> List.of(send(waitFor(keys.get(rank))))));
    }

    static void batch(Trial trial, int count) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(1);
        List<String> keys = keys("shard/", count);
        List<Blob> values = values(count, Long.BYTES);
        List<Exchange> script = List.of(send(new Request.MultiSet(keys, values)), call(new Request.Wait(keys), READY));
        trial.measure(() -> swarm.play(List.of(script)));
        swarm.play(List.of(get(keys.get(count - 1), values.get(count - 1))));
    }

    static void start(Trial trial) throws IOException, InterruptedException {
        trial.time(Figure.WALL, trial::startUntilReady);
        Thread.sleep(IDLE_MILLIS);
        trial.figures().put(Figure.IDLE_MEMORY, trial.server().residentMebibytes());
    }

    static Request waitFor(String key) {
        return new Request.Wait(List.of(key));
    }

    private static void parkAndLeave(Trial trial, Swarm swarm, List<List<Exchange>> waits)
            throws IOException, InterruptedException {
        trial.measure(() -> {
            swarm.play(waits);
            trial.settle();
            swarm.leave();
        });
    }

    private static List<Exchange> smallLoops(int rank, int first, int loops) {
        String key = GROUP + "value/" + rank;
        Exchange await = call(waitFor(key), READY);
        Exchange read = send(new Request.Get(key));
        Exchange add = send(new Request.Add(GROUP + "counter/" + rank, 1));
        List<Exchange> script = new ArrayList<>();
        for (int loop = first; loop < first + loops; loop++) {
            Blob value = noise(loop, SMALL_BYTES);
            script.add(send(new Request.Set(key, value)));
            script.add(await);
            script.add(read.expecting(new Reply.Value(value)));
            script.add(add.expecting(new Reply.Count(loop + 1L)));
        }
        return script;
    }

    /** What PyTorch's {@code get} sends. */
    static List<Exchange> get(String key, Blob value) {
        return List.of(call(waitFor(key), READY), call(new Request.Get(key), new Reply.Value(value)));
    }

    private static List<String> keys(String folder, int count) {
        return IntStream.range(0, count).mapToObj(i -> GROUP + folder + i).toList();
    }

    private static List<Blob> values(int count, int bytes) {
        return IntStream.range(0, count).mapToObj(i -> noise(i, bytes)).toList();
    }

    private static Blob noise(int seed, int length) {
        byte[] bytes = new byte[length];
        new Random(seed).nextBytes(bytes);
        return Blob.of(bytes);
    }
}
