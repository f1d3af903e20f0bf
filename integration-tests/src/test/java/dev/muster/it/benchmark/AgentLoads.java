package dev.muster.it.benchmark;

import static dev.muster.it.benchmark.Exchange.call;
import static dev.muster.it.benchmark.Exchange.send;
import static dev.muster.protocol.Reply.Status.READY;

import dev.muster.internal.node.link.SimulatedAgents;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** The traffic of ranks behind agents, eight to each. */
final class AgentLoads {
    private static final int POLLING_TURNS_PER_SECOND = 8;

    private AgentLoads() {}

    /** PyTorch's server has no agents, so there the same ranks connect directly. */
    static void mesh(Trial trial, int ranks) throws IOException, InterruptedException {
        // As PyTorch 2.4 and later publish it.
        int addressBytes = 154 + Long.BYTES * ranks;
        trial.startServer();
        Swarm swarm;
        if (trial.contender() instanceof Contender.Muster) {
            SimulatedAgents agents = trial.agents(ranks);
            agents.link();
            swarm = trial.swarm(agents.declareWithPorts());
        } else {
            swarm = trial.swarm(ranks);
        }
        swarm.connect(swarm.greetings());
        Loads.mesh(trial, swarm, addressBytes);
    }

    static void join(Trial trial, int ranks, int members) throws IOException, InterruptedException {
        if (members == 1) {
            trial.startServer();
        } else {
            trial.startMembers(members);
        }
        join(trial, ranks);
    }

    /** After the join, each rank polls once a second. The first second is not measured. */
    static void joinAndPoll(Trial trial, int size, Duration polling) throws IOException, InterruptedException {
        trial.startServer();
        MemoryRanks ranks = join(trial, size);
        poll(ranks, size, Duration.ofSeconds(1));
        trial.shareOfCore(() -> poll(ranks, size, polling));
    }

    /** The agents link. Their ranks declare themselves, greet, fetch the NCCL id and pass the init barrier. */
    private static MemoryRanks join(Trial trial, int size) throws IOException, InterruptedException {
        SimulatedAgents agents = trial.agents(size);
        MemoryRanks ranks = new MemoryRanks(agents);
        Exchange arrive = Exchange.count(Loads.BARRIER, Swarm.distinctCounts(size));
        Exchange await = send(Loads.waitFor(Loads.BARRIER_PASSED));
        List<Exchange> readId = Loads.get(Polling.NCCL_ID, Polling.ID);
        List<List<Exchange>> arrivals = Swarm.greetings(size, readId.get(0), readId.get(1), arrive, await);
        List<Exchange> first = arrivals.get(0);
        first.subList(first.size() - 4, first.size()).clear();
        first.addAll(List.of(send(new Request.Set(Polling.NCCL_ID, Polling.ID)), arrive));
        List<Exchange> open = List.of(
                send(new Request.Set(Loads.BARRIER_PASSED, Blob.of("1"))),
                call(Loads.waitFor(Loads.BARRIER_PASSED), READY));
        List<Exchange> wakeUp = List.of(Exchange.WAKE_UP);
        trial.measure(() -> {
            agents.link();
            ranks.connect(arrivals::get);
            ranks.playTogether(rank -> rank == 0 ? open : wakeUp);
        });
        trial.perRank(size);
        return ranks;
    }

    private static void poll(MemoryRanks ranks, int size, Duration howLong) throws IOException, InterruptedException {
        long began = System.nanoTime();
        long turnNanos = TimeUnit.SECONDS.toNanos(1) / POLLING_TURNS_PER_SECOND;
        for (int turn = 0; turn * turnNanos < howLong.toNanos(); turn++) {
            int part = turn % POLLING_TURNS_PER_SECOND;
            ranks.play(
                    size * part / POLLING_TURNS_PER_SECOND,
                    size * (part + 1) / POLLING_TURNS_PER_SECOND,
                    rank -> Polling.POLL);
            TimeUnit.NANOSECONDS.sleep(began + (turn + 1) * turnNanos - System.nanoTime());
        }
    }
}
