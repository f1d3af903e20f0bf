package dev.muster.it.benchmark;

import dev.muster.internal.node.link.SimulatedAgents;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Wait;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.BufferedReader;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One workload against one fresh server or cluster. It owns the processes and the sockets, and collects the figures. */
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
    private final List<Process> processes = new ArrayList<>();
    private final List<Server> servers = new ArrayList<>();
    private Path dataFolders;
    private SimulatedAgents agents;
    private StoreClient probe;
    private Swarm swarm;

    interface Action {
        void run() throws IOException, InterruptedException;
    }

    /** Milliseconds of processor time since it was made. */
    private final class Usage {
        private final List<Server.Cpu> before = new ArrayList<>();
        private final double agentsBefore;

        Usage() throws IOException, InterruptedException {
            agentsBefore = agents == null ? 0 : agentsCpuMillis();
            for (Server server : servers) {
                before.add(server.cpu());
            }
        }

        double ofServers() throws IOException {
            double millis = 0;
            for (int i = 0; i < before.size(); i++) {
                millis += servers.get(i).cpu().millisSince(before.get(i));
            }
            return millis;
        }

        double ofAgents() throws IOException, InterruptedException {
            return agentsCpuMillis() - agentsBefore;
        }
    }

    Trial(Contender contender) {
        this.contender = contender;
    }

    Contender contender() {
        return contender;
    }

    Server server() {
        return servers.get(0);
    }

    Map<Figure, Double> figures() {
        return figures;
    }

    /** Starts a process, which cannot outlive the trial. */
    Process launch(ProcessBuilder command) throws IOException {
        Files.createDirectories(LOG.getParent());
        Process process = command.redirectError(
                        processes.isEmpty() ? Redirect.to(LOG.toFile()) : Redirect.appendTo(LOG.toFile()))
                .start();
        processes.add(process);
        CompletableFuture.delayedExecutor(LONGEST_LIFE_MINUTES, TimeUnit.MINUTES)
                .execute(process::destroyForcibly);
        return process;
    }

    /** Waits for a script whose lines end in figures, and takes each by the start of its line. */
    void readFigures(Process script, Map<String, Figure> byStart) throws IOException, InterruptedException {
        List<String> lines = script.inputReader(StandardCharsets.UTF_8).lines().toList();
        if (script.waitFor() != 0) {
            throw new IOException("the job ended with status " + script.exitValue());
        }
        byStart.forEach((start, figure) -> lines.stream()
                .filter(line -> line.startsWith(start))
                .findFirst()
                .ifPresent(line -> figures.put(figure, Double.valueOf(line.substring(line.lastIndexOf(' ') + 1)))));
    }

    /** Returns once the server has answered a ping, and has then finished the work of starting. */
    void startServer() throws IOException, InterruptedException {
        startUntilReady();
        awaitQuiet();
    }

    /** Returns as soon as the server has answered a ping. */
    void startUntilReady() throws IOException {
        awaitPorts(launch(contender.command(List.of())));
        probe = StoreClient.connect(server().address(), Swarm.LONGEST_STEP);
    }

    /** Returns once each member has found the leader. */
    void startMembers(int count) throws IOException, InterruptedException {
        dataFolders = Files.createTempDirectory(Files.createDirectories(LOG.getParent()), "benchmark-data");
        List<String> ports =
                Stream.generate(Ports::free).limit(count).map(String::valueOf).toList();
        String peers = ports.stream().map(port -> "127.0.0.1:" + port).collect(Collectors.joining(","));
        for (String port : ports) {
            launch(contender.command(List.of(
                    "--data-dir", dataFolders.resolve(port).toString(), "--peer-port", port, "--peers", peers)));
        }
        for (Process process : processes) {
            awaitPorts(process);
        }
        Wait.eventually("every member is ready").until(() -> servers.stream().allMatch(Server::isReady));
        probe = StoreClient.connect(server().address(), Swarm.LONGEST_STEP);
        awaitQuiet();
    }

    /** Agents that have not linked yet. */
    SimulatedAgents agents(int ranks) {
        agents = new SimulatedAgents(servers.stream().map(Server::adminAddress).toList(), ranks);
        return agents;
    }

    /** Ranks that have not connected yet. */
    Swarm swarm(int size) throws IOException {
        return swarm(Collections.nCopies(size, server().address()));
    }

    Swarm swarm(List<InetSocketAddress> whereEachConnects) throws IOException {
        swarm = new Swarm(whereEachConnects);
        return swarm;
    }

    /** Starts the server, and connects ranks to it. */
    Swarm connected(int size) throws IOException, InterruptedException {
        startServer();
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

    /** Records the wall time and the processor times of the action, and the servers' peak memory. */
    void measure(Action action) throws IOException, InterruptedException {
        Usage usage = new Usage();
        time(Figure.WALL, () -> {
            action.run();
            settle();
        });
        figures.put(Figure.CPU, usage.ofServers());
        if (agents != null) {
            figures.put(Figure.AGENTS_CPU, usage.ofAgents());
        }
        figures.put(Figure.ALL_CPU, figures.get(Figure.CPU) + figures.getOrDefault(Figure.AGENTS_CPU, 0.0));
        double memory = 0;
        for (Server server : servers) {
            memory += server.peakMebibytes();
        }
        figures.put(Figure.MEMORY, memory);
    }

    /** Divides the processor time that was measured last. */
    void perRank(int ranks) {
        figures.put(Figure.CPU_PER_RANK, 1000 * figures.get(Figure.CPU) / ranks);
    }

    void shareOfCore(Action polling) throws IOException, InterruptedException {
        Usage usage = new Usage();
        long began = System.nanoTime();
        polling.run();
        double millis = (System.nanoTime() - began) / 1e6;
        figures.put(Figure.POLLING_CPU, 100 * usage.ofServers() / millis);
    }

    void time(Figure figure, Action action) throws IOException, InterruptedException {
        long began = System.nanoTime();
        action.run();
        figures.put(figure, (System.nanoTime() - began) / 1e6);
    }

    @Override
    public void close() throws IOException {
        // The server goes first: PyTorch's would spend seconds on the clients' leaving.
        // Gently, so that a profiler named in MUSTER_JAVA_OPTS can write its file.
        processes.forEach(Process::destroy);
        processes.forEach(process -> process.onExit().join());
        if (agents != null) {
            agents.close();
        }
        if (dataFolders != null) {
            try (Stream<Path> all = Files.walk(dataFolders)) {
                for (Path path : all.sorted(Comparator.reverseOrder()).toList()) {
                    Files.delete(path);
                }
            }
        }
        if (swarm != null) {
            swarm.close();
        }
        if (probe != null) {
            probe.close();
        }
    }

    private double agentsCpuMillis() throws IOException, InterruptedException {
        return agents.await(() -> CompletableFuture.completedFuture(
                ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1e6));
    }

    private void awaitPorts(Process process) throws IOException {
        BufferedReader output = process.inputReader(StandardCharsets.UTF_8);
        int port = awaitNumber(output, PORT);
        servers.add(
                new Server(process, port, contender instanceof Contender.Muster ? awaitNumber(output, ADMIN_PORT) : 0));
    }

    private void awaitQuiet() throws IOException, InterruptedException {
        Usage usage;
        int waits = 0;
        do {
            usage = new Usage();
            Thread.sleep(QUIET_MILLIS);
        } while (usage.ofServers() > QUIET_CPU_MILLIS && ++waits < MOST_WAITS_FOR_QUIET);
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
