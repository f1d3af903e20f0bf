package dev.muster.it.benchmark;

import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.store.Effect;
import dev.muster.internal.core.store.Store;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Takes the store's core, without sockets, through a job's join, barrier, crash and restart, in a JVM of its own. */
public final class CoreDrive {
    private static final int RANKS_PER_HOST = 8;
    /** The store's timers fire as they would if ranks came this fast. */
    private static final int RANKS_PER_MILLI = 16;

    private static final int MOST_WARM_UP_RANKS = 13_000;
    private static final int WARM_UPS = 4;

    private final int size;
    private final Store store;
    private final List<Rank> connected = new ArrayList<>();
    private long steps;

    private final class Rank {
        private final long id;
        private Reply unread;

        Rank(int rank, int pid) {
            int host = rank / RANKS_PER_HOST;
            String address = "10.0." + (host >> 8) + "." + (host & 0xFF);
            connected.add(this);
            id = connected.size();
            apply(new Command.Connect(nowMillis(), id, address, 40_000 + rank % RANKS_PER_HOST, null));
            call(new Request.Validate(), null);
            call(new Request.Ping(pid), new Reply.Pong(pid));
        }

        void call(Request request, Reply expected) {
            send(request);
            expect(expected);
        }

        /** Rank 0 checks only that enough have come, so the ranks of an earlier attempt may still count. */
        void countSelf(int atLeast) {
            send(new Request.Add("init/", 1));
            expect(unread instanceof Reply.Count count && count.value() >= atLeast ? unread : new Reply.Count(atLeast));
        }

        void expect(Reply expected) {
            if (!Objects.equals(unread, expected)) {
                throw new IllegalStateException("expected " + expected + " but got " + unread);
            }
            unread = null;
        }

        void send(Request request) {
            apply(new Command.Receive(nowMillis(), id, request, 0));
        }
    }

    private CoreDrive(int size) {
        this.size = size;
        StoreSettings settings = new StoreSettings(true, null, 0, 30_000, List.of(), false, 1 << 20, 1000, 1000);
        store = new Store(settings, 1L << 32, 1L << 32);
    }

    static void run(Trial trial, int ranks) throws IOException {
        Contender.Muster muster = (Contender.Muster) trial.contender();
        Path server = muster.checkout().resolve("store-server");
        String line = trial.launch(new ProcessBuilder(
                        muster.javaHome().resolve("bin/java").toString(),
                        "@" + server.resolve("jvm.options"),
                        "-cp",
                        server.resolve("target/muster.jar")
                                + File.pathSeparator
                                + System.getProperty("java.class.path"),
                        CoreDrive.class.getName(),
                        Integer.toString(ranks)))
                .inputReader(StandardCharsets.UTF_8)
                .readLine();
        if (line == null) {
            throw new IOException("the core failed");
        }
        String[] figures = line.split(" ", -1);
        trial.figures().put(Figure.TIME_PER_RANK, Double.parseDouble(figures[0]));
        trial.figures().put(Figure.MEMORY_PER_RANK, Double.parseDouble(figures[1]));
    }

    /** Prints microseconds and bytes of heap for each of so many ranks. */
    public static void main(String[] args) {
        int size = Integer.parseInt(args[0]);
        for (int i = 0; i < WARM_UPS; i++) {
            new CoreDrive(Math.min(size, MOST_WARM_UP_RANKS)).crashAndRestart();
        }
        long began = System.nanoTime();
        new CoreDrive(size).crashAndRestart();
        double micros = (System.nanoTime() - began) / 1e3;

        long before = liveBytes();
        List<Rank> job = new CoreDrive(size).form(1);
        System.out.println(micros / size + " " + (double) (liveBytes() - before) / job.size());
    }

    /** Half of the first attempt dies, and the other half hangs on until the second has formed. */
    private void crashAndRestart() {
        List<Rank> first = form(1);
        leave(first.subList(0, size / 2));
        List<Rank> second = form(2);
        leave(first.subList(size / 2, size));
        leave(second);
        if (store.view().history().size() != 2) {
            throw new IllegalStateException("two attempts did not make two runs");
        }
    }

    /** Each rank joins, publishes its address, reads its neighbour's, and passes the barrier. */
    private List<Rank> form(int attempt) {
        List<Rank> ranks = new ArrayList<>();
        for (int i = 0; i < size; i++) {
            Rank rank = new Rank(i, attempt * 100 + i % RANKS_PER_HOST);
            rank.countSelf(i + 1);
            rank.call(new Request.Set(Loads.addressKey(i), addressOf(i, attempt)), null);
            ranks.add(rank);
            tick();
        }
        for (int i = 0; i < size; i++) {
            int next = (i + 1) % size;
            Rank rank = ranks.get(i);
            rank.call(Loads.waitFor(Loads.addressKey(next)), Reply.Status.READY);
            rank.call(new Request.Get(Loads.addressKey(next)), new Reply.Value(addressOf(next, attempt)));
            rank.call(new Request.Add(Loads.BARRIER, 1), new Reply.Count(i + 1L));
            if (next == 0) {
                rank.call(new Request.Set(Loads.BARRIER_PASSED, Blob.of("1")), null);
            }
            rank.send(Loads.waitFor(Loads.BARRIER_PASSED));
            if (next != 0) {
                rank.expect(null);
            }
            tick();
        }
        ranks.forEach(rank -> rank.expect(Reply.Status.READY));
        return ranks;
    }

    private void leave(List<Rank> ranks) {
        for (Rank rank : ranks) {
            apply(new Command.Disconnect(nowMillis(), rank.id));
            tick();
        }
    }

    private void tick() {
        steps++;
    }

    private long nowMillis() {
        return steps / RANKS_PER_MILLI;
    }

    private void apply(Command command) {
        for (Effect effect : store.apply(command)) {
            if (effect instanceof Effect.Send send) {
                connected.get((int) send.connection() - 1).unread = send.reply();
            } else if (!(effect instanceof Effect.Report || effect instanceof Effect.Ended)) {
                throw new IllegalStateException("a rank was cut off: " + effect);
            }
        }
    }

    private static Blob addressOf(int rank, int attempt) {
        return Blob.of("address of rank " + rank + " in attempt " + attempt);
    }

    private static long liveBytes() {
        // The serial collector may leave dead objects in place, except in every fourth full collection.
        long least = Long.MAX_VALUE;
        for (int i = 0; i < 4; i++) {
            System.gc();
            least = Math.min(
                    least,
                    ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
        }
        return least;
    }
}
