package dev.muster.it.benchmark;

import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;

/** A running NCCL job, whose watchdogs each poll one key once a second, while someone watches the server. */
final class Polling {
    static final String NCCL_ID = Loads.GROUP + "cuda//0";
    static final Blob ID = Blob.of(new byte[128]);
    static final List<Exchange> POLL =
            List.of(Exchange.call(new Request.Check(List.of("/exception_dump")), Reply.Status.NOT_READY));

    /** The join's aftermath, such as compiling, would otherwise count against whichever watcher came first. */
    private static final int UNMEASURED_TURNS = 2;

    private enum Watcher {
        NOBODY(null),
        PROMETHEUS("/metrics"),
        STATUS("/api/v1/stores");

        final String route;

        Watcher(String route) {
            this.route = route;
        }
    }

    private final Swarm swarm;
    private final Server server;
    private final long turnNanos;

    private Polling(Swarm swarm, Server server, Duration turn) {
        this.swarm = swarm;
        this.server = server;
        this.turnNanos = turn.toNanos();
    }

    /** The watchers take turns, in each of which every rank polls once. */
    static void run(Trial trial, int clients, Duration turn, int turnsEach) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(clients);
        swarm.start(0, List.of(Exchange.send(new Request.Set(NCCL_ID, ID))));
        List<Exchange> readId = Loads.get(NCCL_ID, ID);
        swarm.play(swarm.scripts(rank -> rank == 0 ? List.of() : readId));

        Polling polling = new Polling(swarm, trial.server(), turn);
        boolean canBeWatched = trial.contender() instanceof Contender.Muster;
        for (int i = 0; i < UNMEASURED_TURNS; i++) {
            polling.turn(Watcher.NOBODY);
        }
        Map<Watcher, LongStream.Builder> took = new EnumMap<>(Watcher.class);
        for (int i = 0; i < turnsEach; i++) {
            for (Watcher watcher : canBeWatched ? List.of(Watcher.values()) : List.of(Watcher.NOBODY)) {
                Arrays.stream(polling.turn(watcher))
                        .forEach(took.computeIfAbsent(watcher, none -> LongStream.builder()));
            }
        }
        double alone = p99Millis(took.get(Watcher.NOBODY));
        trial.figures().put(Figure.P99, alone);
        if (canBeWatched) {
            trial.figures().put(Figure.P99_ADDED_BY_SCRAPES, p99Millis(took.get(Watcher.PROMETHEUS)) - alone);
            trial.figures().put(Figure.P99_ADDED_BY_STATUS, p99Millis(took.get(Watcher.STATUS)) - alone);
        }
    }

    private static double p99Millis(LongStream.Builder nanos) {
        long[] sorted = nanos.build().sorted().toArray();
        return sorted[(int) (sorted.length * 0.99)] / 1e6;
    }

    /** Spreads the polls evenly over the turn, and returns the nanoseconds that each took. */
    private long[] turn(Watcher watcher) throws IOException {
        int ranks = swarm.size();
        long[] took = new long[ranks];
        int[] answered = {0};
        CompletableFuture<Void> watching = CompletableFuture.runAsync(() -> watch(watcher));
        long began = System.nanoTime();
        for (int sent = 0; answered[0] < ranks; ) {
            long elapsed = System.nanoTime() - began;
            if (elapsed > Swarm.LONGEST_STEP.toNanos()) {
                throw new IOException("polls went unanswered");
            }
            for (; sent < ranks && sent * turnNanos / ranks <= elapsed; sent++) {
                took[sent] = -System.nanoTime();
                swarm.start(sent, POLL);
            }
            swarm.poll(1, rank -> {
                took[rank] += System.nanoTime();
                answered[0]++;
            });
        }
        watching.orTimeout(Swarm.LONGEST_STEP.toSeconds(), TimeUnit.SECONDS).join();
        return took;
    }

    private void watch(Watcher watcher) {
        try {
            if (watcher.route != null) {
                server.fetch(watcher.route);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
