package dev.muster.it.benchmark;

import static dev.muster.it.benchmark.Figure.AGENTS_CPU;
import static dev.muster.it.benchmark.Figure.AGENTS_POLLING_CPU;
import static dev.muster.it.benchmark.Figure.AGENT_MEMORY;
import static dev.muster.it.benchmark.Figure.CPU;
import static dev.muster.it.benchmark.Figure.CPU_PER_RANK;
import static dev.muster.it.benchmark.Figure.IDLE_MEMORY;
import static dev.muster.it.benchmark.Figure.MEMORY;
import static dev.muster.it.benchmark.Figure.MEMORY_PER_RANK;
import static dev.muster.it.benchmark.Figure.P99;
import static dev.muster.it.benchmark.Figure.P99_ADDED_BY_SCRAPES;
import static dev.muster.it.benchmark.Figure.P99_ADDED_BY_STATUS;
import static dev.muster.it.benchmark.Figure.POLLING_CPU;
import static dev.muster.it.benchmark.Figure.RELEASE;
import static dev.muster.it.benchmark.Figure.TIME_PER_RANK;
import static dev.muster.it.benchmark.Figure.WALL;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** A load at one size, with the figures to show of it and their targets. */
record Workload(String id, String title, boolean musterOnly, Load load, List<Row> rows) {
    private static final int TINY_DIVISOR = 32;
    private static final int WARM_PASSES = 24;
    private static final int POLLING_TURNS = 3;
    /** How much more a rank may cost in a job ten times the size, as the processor's caches hold less of it. */
    private static final double FLAT = 1.5;

    interface Load {
        void run(Trial trial) throws IOException, InterruptedException;
    }

    static List<Workload> all(boolean tiny) {
        int divisor = tiny ? TINY_DIVISOR : 1;
        List<Workload> all = new ArrayList<>(steadyTraffic(divisor));
        all.addAll(storms(divisor));
        all.addAll(behindAgents(divisor));
        all.addAll(upkeep(divisor));
        return all;
    }

    boolean runsOn(Contender contender) {
        return !musterOnly || contender instanceof Contender.Muster;
    }

    private static List<Workload> steadyTraffic(int divisor) {
        int clients = 64 / divisor;
        int requests = 80_000 / divisor;
        int ranks = 512 / divisor;
        return List.of(
                named("small", "Small requests, %,d clients", clients)
                        .of(trial -> Loads.small(trial, clients, requests, 1), cpuAtMost(1.4)),
                named("small-warm", "Small requests, warm")
                        .of(trial -> Loads.small(trial, clients, requests, WARM_PASSES), cpuAtMost(0.9)),
                named("mesh", "Gloo's mesh, %,d ranks", ranks)
                        .of(trial -> Loads.mesh(trial, ranks), cpuAtMost(1.0))
                        .and(Row.of(CPU)
                                .against("mesh-runs-off", "`--runs off`")
                                .atMost(1.1)),
                named("mesh-runs-off", "The mesh with `--runs off`")
                        .ofMuster(trial -> Loads.mesh(trial, ranks, "--runs", "off"), Row.of(CPU)));
    }

    private static List<Workload> storms(int divisor) {
        int crowd = 16_000 / divisor;
        int gatherers = 1024 / divisor;
        int readers = 256 / divisor;
        int waiters = 2048 / divisor;
        int keys = 50_000 / divisor;
        return List.of(
                named("join", "Join and barrier, %,d clients", crowd)
                        .of(
                                trial -> Loads.join(trial, crowd),
                                Row.of(WALL).atMost(1.0),
                                Row.of(CPU).atMost(1.1),
                                Row.of(MEMORY))
                        .and(Row.of(RELEASE).under(500)),
                named("all-gather", "All-gather, %,d clients", gatherers)
                        .of(trial -> Loads.allGather(trial, gatherers), cpuAtMost(1 / 7.0)),
                named("broadcast", "Broadcast of 4 MiB, %,d clients", readers)
                        .of(trial -> Loads.broadcast(trial, readers, 4 << 20), Row.of(WALL))
                        .and(Row.of(CPU).atMost(0.5), Row.of(MEMORY).under(128)),
                named("abandon", "Abandon, %,d clients and keys", waiters)
                        .of(trial -> Loads.abandon(trial, waiters, false), cpuAtMost(1 / 40.0)),
                named("cancel", "Abandon by CANCEL_WAIT")
                        .of(trial -> Loads.abandon(trial, waiters, true), cpuAtMost(1 / 40.0)),
                named("scatter", "Scatter, %,d clients", crowd)
                        .of(trial -> Loads.scatter(trial, crowd), cpuAtMost(1 / 4.0)),
                named("batch", "Big batch, %,d keys", keys).of(trial -> Loads.batch(trial, keys), cpuAtMost(1 / 25.0)));
    }

    private static List<Workload> behindAgents(int divisor) {
        int meshed = 512 / divisor;
        int crowd = 16_000 / divisor;
        int largest = 131_072 / divisor;
        // Long enough for the server to look at so large a job twice.
        Duration polling = Duration.ofSeconds(42).dividedBy(divisor);
        return List.of(
                named("agents-mesh", "Gloo's mesh through muster run, %,d ranks", meshed)
                        .of(trial -> AgentLoads.mesh(trial, meshed), cpuAtMost(1 / 4.0))
                        .and(Row.of(AGENTS_CPU)),
                named("agents-large", "Join through muster run, %,d ranks", largest)
                        .ofMuster(trial -> AgentLoads.joinAndPoll(trial, largest, polling), Row.of(WALL))
                        .and(Row.of(CPU_PER_RANK)
                                .againstPyTorchIn("join", "the direct join")
                                .atMost(0.5))
                        .and(Row.of(MEMORY), Row.of(AGENTS_CPU))
                        .and(Row.of(POLLING_CPU).under(2), Row.of(AGENTS_POLLING_CPU)),
                named("agents-join", "Join through muster run, %,d ranks", crowd)
                        .ofMuster(
                                trial -> AgentLoads.join(trial, crowd, 1),
                                Row.of(WALL),
                                Row.of(CPU),
                                Row.of(AGENTS_CPU)),
                named("cluster-join", "The same on three members")
                        .ofMuster(
                                trial -> AgentLoads.join(trial, crowd, 3),
                                Row.of(WALL)
                                        .against("agents-join", "one server")
                                        .atMost(3))
                        .and(Row.of(CPU), Row.of(AGENTS_CPU)),
                named("run", "A real job under `muster run`")
                        .of(
                                trial -> WrappedJob.run(trial, divisor > 1),
                                Row.of(WALL).exceedingByAtMost(500),
                                Row.of(AGENT_MEMORY).under(80)),
                named("watch", "Watching a healthy job")
                        .ofMuster(
                                trial -> WatchedJob.run(trial, divisor > 1),
                                Row.of(Figure.STEP_ADDED).under(1),
                                Row.of(Figure.WATCHING_CPU).under(1),
                                Row.of(Figure.FRAMES).under(6),
                                Row.of(Figure.TRAFFIC)),
                named("goodput", "Goodput: a DDP job meets ten faults")
                        .of(
                                trial -> FaultyJob.run(trial, divisor > 1),
                                Row.of(Figure.UNRECOVERED),
                                Row.of(Figure.TIME_LOST),
                                Row.of(Figure.TO_NEXT_ATTEMPT).under(2)));
    }

    private static List<Workload> upkeep(int divisor) {
        int pollers = 16_000 / divisor;
        Duration turn = Duration.ofSeconds(1).dividedBy(divisor);
        int large = 13_000 / divisor;
        int largest = 131_072 / divisor;
        return List.of(
                named("start", "Start to ready")
                        .of(Loads::start, Row.of(WALL).atMost(1 / 3.0), Row.of(CPU))
                        .and(Row.of(IDLE_MEMORY).atMost(1 / 3.0)),
                named("polling", "Polling, %,d clients", pollers)
                        .of(trial -> Polling.run(trial, pollers, turn, POLLING_TURNS), Row.of(P99))
                        .and(Row.of(P99_ADDED_BY_SCRAPES).under(10))
                        .and(Row.of(P99_ADDED_BY_STATUS).under(10)),
                named("core", "The core, %,d ranks", large)
                        .ofMuster(trial -> CoreDrive.run(trial, large), Row.of(TIME_PER_RANK), Row.of(MEMORY_PER_RANK)),
                named("core-large", "The core, %,d ranks", largest)
                        .ofMuster(trial -> CoreDrive.run(trial, largest), flat(TIME_PER_RANK), flat(MEMORY_PER_RANK)));
    }

    private static Row[] cpuAtMost(double ratio) {
        return new Row[] {Row.of(WALL), Row.of(CPU).atMost(ratio), Row.of(MEMORY)};
    }

    private static Row flat(Figure figure) {
        return Row.of(figure).against("core", "the smaller job").atMost(FLAT);
    }

    private static Name named(String id, String title) {
        return new Name(id, title);
    }

    private static Name named(String id, String title, int size) {
        return new Name(id, String.format(Locale.ROOT, title, size));
    }

    private Workload and(Row... more) {
        List<Row> all = new ArrayList<>(rows);
        all.addAll(List.of(more));
        return new Workload(id, title, musterOnly, load, all);
    }

    private record Name(String id, String title) {
        Workload of(Load load, Row... rows) {
            return new Workload(id, title, false, load, List.of(rows));
        }

        Workload ofMuster(Load load, Row... rows) {
            return new Workload(id, title, true, load, List.of(rows));
        }
    }
}
