package dev.muster.it.runs;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Store;
import dev.muster.it.support.Torch;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Starts jobs whose ranks come in a shuffled order, with random delays. {@code -Dseed=N} gives other ones. */
final class Jobs {
    static final long SEED = Long.getLong("seed", 1);

    private final Lab lab;
    private final Random chance = new Random(SEED);
    private int started;

    Jobs(Lab lab) {
        this.lab = lab;
    }

    /** The settings of TORCH_DIST_INIT_BARRIER that differ. Before 2.1 the barrier is always on. */
    static List<String> barriers(Torch torch) {
        return torch.atLeast("2.1") ? List.of("0", "1") : List.of("1");
    }

    static void awaitFormed(List<Child> ranks) {
        ranks.forEach(rank -> rank.awaitLine("formed 0"));
    }

    /** A job with a name of its own, by which its ranks tell each other from strangers. */
    Command job(Torch torch, Store store, String barrier, Object... args) {
        return named(lab.python(torch, "runs/job.py", args).env(store.agentEnv()), barrier);
    }

    Command named(Command command, String barrier) {
        String name = "job" + ++started;
        return command.named(name).env("JOB", name).env("SEED", SEED).env("TORCH_DIST_INIT_BARRIER", barrier);
    }

    /** Returns the ranks in rank order. */
    List<Child> start(Command job, int worldSize) {
        List<Integer> order =
                new ArrayList<>(IntStream.range(0, worldSize).boxed().toList());
        Collections.shuffle(order, chance);
        Child[] ranks = new Child[worldSize];
        order.forEach(rank -> ranks[rank] = job.rank(rank, worldSize).start());
        return List.of(ranks);
    }

    void run(Command job, int worldSize) {
        Child.awaitSuccess(start(job, worldSize));
    }
}
