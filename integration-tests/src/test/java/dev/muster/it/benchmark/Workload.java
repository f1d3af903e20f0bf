package dev.muster.it.benchmark;

import static dev.muster.it.benchmark.Figure.CPU;
import static dev.muster.it.benchmark.Figure.MEMORY;
import static dev.muster.it.benchmark.Figure.WALL;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** A load at one size, with the figures to show of it and their targets. */
record Workload(String id, String title, boolean musterOnly, Load load, List<Row> rows, int turnsPerRound) {
    private static final int TINY_DIVISOR = 32;
    private static final int WARM_PASSES = 24;
    private static final int POLLING_TURNS = 3;
    /** A real job is short, and varies far more than the other workloads. */
    private static final int REAL_JOB_TURNS = 5;

    interface Load {
        void run(Trial trial) throws IOException, InterruptedException;
    }

    /** Those of the table in docs/performance.md. */
    static List<Workload> usual(boolean tiny) {
        int divisor = tiny ? TINY_DIVISOR : 1;
        return Stream.of(List.of(realJob(tiny)), behindAgents(divisor), direct(divisor), upkeep(divisor))
                .flatMap(List::stream)
                .toList();
    }

    /** With those that take minutes, and whose scripts give that page fuller tables. */
    static List<Workload> all(boolean tiny) {
        List<Workload> all = new ArrayList<>(usual(tiny));
        all.add(named("watch", "Watching a healthy job")
                .ofMuster(
                        trial -> WatchedJob.run(trial, tiny),
                        Row.of(Figure.STEP_ADDED).under(1),
                        Row.of(Figure.WATCHING_CPU).under(1),
                        Row.of(Figure.FRAMES).under(6),
                        Row.of(Figure.TRAFFIC)));
        all.add(named("goodput", "Goodput: a DDP job meets ten faults")
                .of(
                        trial -> FaultyJob.run(trial, tiny),
                        Row.of(Figure.UNRECOVERED),
                        Row.of(Figure.TIME_LOST),
                        Row.of(Figure.TO_NEXT_ATTEMPT).under(2)));
        return all;
    }

    boolean runsOn(Contender contender) {
        return !musterOnly || contender instanceof Contender.Muster;
    }

    private static Workload realJob(boolean tiny) {
        return named("run", "A real job of %d ranks under `muster run`", RealJob.RANKS)
                .of(
                        trial -> RealJob.run(trial, tiny),
                        Row.of(Figure.DELAY).under(300),
                        Row.of(Figure.INIT).atMost(1.1),
                        Row.of(Figure.SUBGROUPS).atMost(1.1),
                        Row.of(Figure.REQUESTS).atMost(1.5),
                        Row.of(Figure.WHOLE_JOB).exceedingByAtMost(500),
                        Row.of(Figure.AGENT_MEMORY).under(80))
                .repeated(tiny ? 1 : REAL_JOB_TURNS);
    }

    private static List<Workload> behindAgents(int divisor) {
        int meshed = 512 / divisor;
        int crowd = 16_000 / divisor;
        int largest = 131_072 / divisor;
        // Long enough for the server to look at so large a job twice.
        Duration polling = Duration.ofSeconds(42).dividedBy(divisor);
        return List.of(
                named("agents-mesh", "Gloo's mesh through `muster run`, %,d ranks", meshed)
                        .of(
                                trial -> AgentLoads.mesh(trial, meshed),
                                Row.of(Figure.ALL_CPU).atMost(1.0),
                                Row.of(CPU).atMost(1 / 4.0)),
                named("agents-large", "Join through `muster run`, %,d ranks", largest)
                        .ofMuster(
                                trial -> AgentLoads.joinAndPoll(trial, largest, polling),
                                Row.of(Figure.CPU_PER_RANK)
                                        .againstPyTorchIn("join", "the direct join")
                                        .atMost(0.5),
                                Row.of(MEMORY),
                                Row.of(Figure.POLLING_CPU).under(2)),
                named("agents-join", "Join through `muster run`, %,d ranks", crowd)
                        .ofMuster(trial -> AgentLoads.join(trial, crowd, 1), Row.of(WALL), Row.of(CPU)),
                named("cluster-join", "The same on three members")
                        .ofMuster(
                                trial -> AgentLoads.join(trial, crowd, 3),
                                Row.of(WALL)
                                        .against("agents-join", "one server")
                                        .atMost(3)));
    }

    private static List<Workload> direct(int divisor) {
        int clients = 64 / divisor;
        int requests = 80_000 / divisor;
        int meshed = 512 / divisor;
        int crowd = 16_000 / divisor;
        int gatherers = 1024 / divisor;
        int readers = 256 / divisor;
        int waiters = 2048 / divisor;
        int keys = 50_000 / divisor;
        return List.of(
                named("small", "Small requests, %,d direct clients", clients)
                        .of(trial -> Loads.small(trial, clients, requests, 1), cpuAtMost(1.4)),
                named("small-warm", "Small requests, warm")
                        .of(trial -> Loads.small(trial, clients, requests, WARM_PASSES), cpuAtMost(0.95)),
                named("mesh", "Gloo's mesh, %,d direct ranks", meshed)
                        .of(trial -> Loads.mesh(trial, meshed), cpuAtMost(1.0)),
                named("join", "Join and barrier, %,d direct clients", crowd)
                        .of(
                                trial -> Loads.join(trial, crowd),
                                cpuAtMost(1.15),
                                Row.of(WALL).atMost(1.0),
                                Row.of(MEMORY)),
                named("all-gather", "All-gather, %,d clients", gatherers)
                        .of(trial -> Loads.allGather(trial, gatherers), cpuAtMost(1 / 7.0)),
                named("broadcast", "Broadcast of 4 MiB, %,d clients", readers)
                        .of(
                                trial -> Loads.broadcast(trial, readers, 4 << 20),
                                cpuAtMost(0.5),
                                Row.of(MEMORY).under(128)),
                named("abandon", "Abandon, %,d clients and keys", waiters)
                        .of(trial -> Loads.abandon(trial, waiters), cpuAtMost(1 / 40.0)),
                named("scatter", "Scatter, %,d clients", crowd)
                        .of(trial -> Loads.scatter(trial, crowd), cpuAtMost(1 / 4.0)),
                named("batch", "Big batch, %,d keys", keys).of(trial -> Loads.batch(trial, keys), cpuAtMost(1 / 25.0)));
    }

    private static List<Workload> upkeep(int divisor) {
        int pollers = 16_000 / divisor;
        Duration turn = Duration.ofSeconds(1).dividedBy(divisor);
        return List.of(
                named("start", "A server's start")
                        .of(
                                Loads::start,
                                Row.of(WALL).atMost(1 / 3.0),
                                Row.of(Figure.IDLE_MEMORY).atMost(1 / 3.0)),
                named("polling", "Polling, %,d clients", pollers)
                        .of(
                                trial -> Polling.run(trial, pollers, turn, POLLING_TURNS),
                                Row.of(Figure.P99),
                                Row.of(Figure.P99_ADDED_BY_SCRAPES).under(10),
                                Row.of(Figure.P99_ADDED_BY_STATUS).under(10)));
    }

    private static Row cpuAtMost(double ratio) {
        return Row.of(CPU).atMost(ratio);
    }

    private static Name named(String id, String title) {
        return new Name(id, title);
    }

    private static Name named(String id, String title, int size) {
        return new Name(id, String.format(Locale.ROOT, title, size));
    }

    private Workload repeated(int turns) {
        return new Workload(id, title, musterOnly, load, rows, turns);
    }

    private record Name(String id, String title) {
        Workload of(Load load, Row... rows) {
            return new Workload(id, title, false, load, List.of(rows), 1);
        }

        Workload ofMuster(Load load, Row... rows) {
            return new Workload(id, title, true, load, List.of(rows), 1);
        }
    }
}
