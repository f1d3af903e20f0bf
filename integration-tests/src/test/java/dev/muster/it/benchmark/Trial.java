package dev.muster.it.benchmark;

import dev.muster.it.support.Project;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.BufferedReader;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One workload against one fresh server. It owns the process and the sockets, and collects the figures. */
final class Trial implements AutoCloseable {
    static final Path LOG = Project.ROOT.resolve("integration-tests/target/benchmark-server.log");

    private static final long LONGEST_LIFE_MINUTES = 5;
    private static final Pattern PORT = Pattern.compile("MASTER_PORT=(\\d+)");
    private static final Pattern ADMIN_PORT = Pattern.compile("http://127\\.0\\.0\\.1:(\\d+)/");
    /** A server may answer one ping before it has cleaned up after earlier requests. */
    private static final int PINGS_TO_SETTLE = 3;

    private static final long QUIET_MILLIS = 50;
    private static final long QUIET_CPU_MILLIS = 2;
    private static final int MOST_WAITS_FOR_QUIET = 40;

    private final Contender contender;
    private final Map<Figure, Double> figures = new EnumMap<>(Figure.class);
    private Process process;
    private Server server;
    private StoreClient probe;
    private Swarm swarm;

    interface Action {
        void run() throws IOException, InterruptedException;
    }

    Trial(Contender contender) {
        this.contender = contender;
    }

    Contender contender() {
        return contender;
    }

    Server server() {
        return server;
    }

    Map<Figure, Double> figures() {
        return figures;
    }

    /** Starts the trial's one process, which cannot outlive it, and returns its output. */
    BufferedReader launch(ProcessBuilder command) throws IOException {
        Files.createDirectories(LOG.getParent());
        process = command.redirectError(LOG.toFile()).start();
        CompletableFuture.delayedExecutor(LONGEST_LIFE_MINUTES, TimeUnit.MINUTES)
                .execute(process::destroyForcibly);
        return process.inputReader(StandardCharsets.UTF_8);
    }

    /** Returns once the server has answered a ping, and has then finished the work of starting. */
    void startServer(String... flags) throws IOException, InterruptedException {
        startUntilReady(flags);
        Server.Cpu before;
        int waits = 0;
        do {
            before = server.cpu();
            Thread.sleep(QUIET_MILLIS);
        } while (server.cpu().millisSince(before) > QUIET_CPU_MILLIS && ++waits < MOST_WAITS_FOR_QUIET);
    }

    /** Returns as soon as the server has answered a ping. */
    void startUntilReady(String... flags) throws IOException {
        BufferedReader output = launch(contender.command(List.of(flags)));
        int port = awaitNumber(output, PORT);
        int adminPort = contender instanceof Contender.Muster ? awaitNumber(output, ADMIN_PORT) : 0;
        server = new Server(process, port, adminPort);
        probe = StoreClient.connect(server.address(), Swarm.LONGEST_STEP);
    }

    /** Ranks that have not connected yet. */
    Swarm swarm(int size) throws IOException {
        swarm = new Swarm(server.address(), size);
        return swarm;
    }

    /** Starts the server, and connects ranks to it. */
    Swarm connected(int size, String... flags) throws IOException, InterruptedException {
        startServer(flags);
        swarm(size).connect(swarm.greetings());
        return swarm;
    }

    /** Returns once the server has dealt with everything sent so far. */
    void settle() throws IOException {
        for (int nonce = 1; nonce <= PINGS_TO_SETTLE; nonce++) {
            if (!probe.call(new Request.Ping(nonce)).equals(new Reply.Pong(nonce))) {
                throw new ProtocolException("a ping came back changed");
            }
        }
    }

    /** Records the wall time and the server's processor time of the action, and the server's peak memory. */
    void measure(Action action) throws IOException, InterruptedException {
        Server.Cpu before = server.cpu();
        time(Figure.WALL, () -> {
            action.run();
            settle();
        });
        figures.put(Figure.CPU, server.cpu().millisSince(before));
        figures.put(Figure.MEMORY, server.peakMebibytes());
    }

    void time(Figure figure, Action action) throws IOException, InterruptedException {
        long began = System.nanoTime();
        action.run();
        figures.put(figure, (System.nanoTime() - began) / 1e6);
    }

    @Override
    public void close() throws IOException {
        // The server goes first: PyTorch's would spend seconds on the clients' leaving.
        if (process != null) {
            // Gently, so that a profiler named in MUSTER_JAVA_OPTS can write its file.
            process.destroy();
            process.onExit().join();
        }
        if (swarm != null) {
            swarm.close();
        }
        if (probe != null) {
            probe.close();
        }
    }

    private static int awaitNumber(BufferedReader output, Pattern pattern) throws IOException {
        for (String line = output.readLine(); line != null; line = output.readLine()) {
            Matcher matcher = pattern.matcher(line);
            if (matcher.find()) {
                return Integer.parseInt(matcher.group(1));
            }
        }
        throw new IOException("the server ended before it was ready");
    }
}
