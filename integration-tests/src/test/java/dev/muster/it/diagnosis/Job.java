package dev.muster.it.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** A real gloo job whose ranks a test starts, drives and kills one by one. */
final class Job {
    static final String INIT = "dist.init_process_group('gloo')";
    static final String STORE = "dist.distributed_c10d._get_default_store()";

    private final Command console;
    private final int worldSize;
    private final Map<Integer, Console> ranks = new TreeMap<>();

    Job(Command console, int worldSize) {
        this.console = console;
        this.worldSize = worldSize;
    }

    static Job beside(MusterProcess muster, Lab lab, Torch torch, int worldSize) {
        return new Job(lab.consoleCommand(torch).env(muster.agentEnv()), worldSize);
    }

    /** These ranks call {@code init_process_group}, which may block. */
    Job start(int... starting) {
        for (int rank : starting) {
            ranks.put(rank, new Console(console.rank(rank, worldSize)));
            rank(rank).begin(INIT);
        }
        return this;
    }

    /** Starts the ranks that have not started, and waits until the group has formed. */
    Job form() {
        start(IntStream.range(0, worldSize)
                .filter(rank -> !ranks.containsKey(rank))
                .toArray());
        ranks.values().forEach(Console::value);
        return this;
    }

    Console rank(int rank) {
        return ranks.get(rank);
    }

    void runOnAll(String code) {
        ranks.values().forEach(rank -> rank.begin(code));
        ranks.values().forEach(Console::value);
    }

    void assertWorks() {
        runOnAll("one = torch.ones(1); dist.all_reduce(one)");
        assertThat(rank(0).run("int(one)")).isEqualTo(Integer.toString(worldSize));
    }

    Job kill(int... dying) {
        IntStream.of(dying).forEach(rank -> ranks.remove(rank).process().kill());
        return this;
    }

    void killAll() {
        kill(ranks.keySet().stream().mapToInt(Integer::intValue).toArray());
    }

    List<Long> pids(int... of) {
        return IntStream.of(of).mapToObj(rank -> rank(rank).process().pid()).toList();
    }

    /** What Muster must report: clients send their pid from 2.5 on, and it never guesses one. */
    List<Long> reportedPids(Torch torch, int... of) {
        return pids(of).stream().map(pid -> torch.atLeast("2.5") ? pid : null).toList();
    }
}
