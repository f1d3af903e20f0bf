package dev.muster.it.benchmark;

import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.Proxy;
import java.net.URI;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** A running NCCL job, whose watchdogs each poll one key once a second, while someone watches the server. */
final class Polling {
    private static final long SECOND_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final String NCCL_ID = Loads.GROUP + "cuda//0";
    private static final List<Exchange> POLL =
            List.of(Exchange.call(new Request.Check(List.of("/exception_dump")), Reply.Status.NOT_READY));

    private final Swarm swarm;
    private final int adminPort;
    private final Duration phase;

    private Polling(Swarm swarm, int adminPort, Duration phase) {
        this.swarm = swarm;
        this.adminPort = adminPort;
        this.phase = phase;
    }

    static void run(Trial trial, int clients, Duration phase) throws IOException, InterruptedException {
        Swarm swarm = trial.connected(clients);
        Blob id = Blob.of(new byte[128]);
        swarm.start(0, List.of(Exchange.send(new Request.Set(NCCL_ID, id))));
        List<Exchange> readId = Loads.get(NCCL_ID, id);
        swarm.play(swarm.scripts(rank -> rank == 0 ? List.of() : readId));

        Polling polling = new Polling(swarm, trial.server().adminPort(), phase);
        double alone = polling.p99Millis();
        trial.figures().put(Figure.P99, alone);
        if (polling.adminPort != 0) {
            trial.figures().put(Figure.P99_ADDED_BY_SCRAPES, polling.p99Millis("/metrics") - alone);
            trial.figures().put(Figure.P99_ADDED_BY_STATUS, polling.p99Millis("/api/v1/stores") - alone);
        }
    }

    /** Polls for one phase, evenly spread over each second, and fetches these routes once a second. */
    private double p99Millis(String... routes) throws IOException {
        int ranks = swarm.size();
        int polls = (int) (phase.toNanos() * ranks / SECOND_NANOS);
        long[] sentAt = new long[ranks];
        long[] took = new long[polls];
        int[] answered = {0};
        CompletableFuture<Void> watching = CompletableFuture.completedFuture(null);
        long began = System.nanoTime();
        for (int sent = 0; answered[0] < polls; ) {
            long elapsed = System.nanoTime() - began;
            if (elapsed > Swarm.LONGEST_STEP.toNanos()) {
                throw new IOException("polls went unanswered");
            }
            for (; sent < polls && sent * SECOND_NANOS / ranks <= elapsed && !swarm.isBusy(sent % ranks); sent++) {
                if (sent % ranks == 0) {
                    watching = watching.thenRunAsync(() -> fetch(routes));
                }
                sentAt[sent % ranks] = System.nanoTime();
                swarm.start(sent % ranks, POLL);
            }
            swarm.poll(1, rank -> took[answered[0]++] = System.nanoTime() - sentAt[rank]);
        }
        watching.orTimeout(Swarm.LONGEST_STEP.toSeconds(), TimeUnit.SECONDS).join();
        Arrays.sort(took);
        return took[(int) (polls * 0.99)] / 1e6;
    }

    private void fetch(String... routes) {
        for (String route : routes) {
            URI uri = URI.create("http://127.0.0.1:" + adminPort + route);
            try (InputStream body = uri.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
                if (body.transferTo(OutputStream.nullOutputStream()) == 0) {
                    throw new IOException(route + " answered nothing");
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
