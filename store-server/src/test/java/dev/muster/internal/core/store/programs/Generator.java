package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.programs.Program.Backend;
import dev.muster.internal.core.store.programs.Program.Release;
import dev.muster.internal.core.store.programs.Program.Source;
import dev.muster.internal.core.store.programs.Program.Step;
import dev.muster.internal.core.store.programs.Program.Verb;
import dev.muster.internal.core.store.programs.Program.Via;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Draws a program from a seed. It knows nothing of Muster's rules. */
final class Generator {
    private static final String[] WORDS = {
        "0",
        "1",
        "x",
        "rank_1",
        "cuda",
        "torchelastic",
        "default_pg",
        "worker",
        "role",
        "store_based_barrier_key",
        "dump"
    };
    private static final String[] SPELLINGS = {
        "x", "0/1", "1/0/1", "logs/torchelastic/path", "ckpt//done", "default_pg/x", "0//x", "runs/1//cuda//mem"
    };

    private final SplittableRandom chance;
    private final int size;
    private final List<String> keys = new ArrayList<>();
    private final List<Program.Use> writes = new ArrayList<>();
    private final List<Step> steps = new ArrayList<>();

    private Generator(long seed) {
        chance = new SplittableRandom(seed);
        size = 2 + chance.nextInt(3);
        keys.add(pick(SPELLINGS));
        keys.add(IntStream.range(0, 1 + chance.nextInt(3))
                .mapToObj(word -> pick(WORDS))
                .collect(Collectors.joining(oneIn(3) ? "//" : "/")));
    }

    static Program draw(long seed) {
        return new Generator(seed).program();
    }

    private Program program() {
        Release release = oneIn(3) ? Release.V2_14 : pick(Release.values());
        for (int lives = 1 + chance.nextInt(3); lives > 0; lives--) {
            addSome(oneIn(3) ? 2 : 0);
            steps.add(new Program.Init(pick(Backend.values()), oneIn(2) ? Source.ENV : pick(Source.values())));
            addSome(chance.nextInt(3));
            if (!oneIn(5)) {
                steps.add(new Program.Collective());
            }
            addSome(chance.nextInt(6));
            steps.add(
                    oneIn(3)
                            ? new Program.Restart(oneIn(2) ? 0 : ranks())
                            : new Program.Destroy(oneIn(3) ? ranks() : -chance.nextInt(2)));
            if (oneIn(2)) {
                steps.add(oneIn(8) ? new Program.Reset() : new Program.Meet());
            }
        }
        addSome(chance.nextInt(3));
        boolean barrier = release.isBefore(Release.V2_1) || oneIn(4);
        return new Program(
                release,
                release == Release.V2_14 && oneIn(5),
                pick(Program.Host.values()),
                size,
                oneIn(4),
                barrier,
                chance.nextLong(1L << 40),
                steps);
    }

    private void addSome(int count) {
        for (int i = 0; i < count; i++) {
            steps.add(
                    switch (chance.nextInt(14)) {
                        case 0, 1 -> new Program.Subgroup(ranks(), oneIn(3));
                        case 2 -> new Program.SendRecv(rank(), rank());
                        case 3 -> new Program.Clone(oneIn(2) ? -1 : ranks(), oneIn(2) ? ~1 : ranks());
                        case 4 -> new Program.Observe(rank());
                        case 5 -> new Program.Finish(rank());
                        case 6 -> new Program.Sleep(rank());
                        case 7 -> oneIn(4) ? new Program.Reset() : new Program.Meet();
                        default -> use();
                    });
        }
    }

    /** A get mostly asks for something that was set, or few programs would pass. */
    private Program.Use use() {
        Verb verb = pick(Verb.values());
        if (verb == Verb.GET && !writes.isEmpty()) {
            Program.Use write = writes.get(chance.nextInt(writes.size()));
            boolean onDefaultStore = write.via() == Via.DEFAULT_STORE || write.via() == Via.LOADER;
            return new Program.Use(
                    rank(),
                    onDefaultStore
                            ? pick(Via.DEFAULT_STORE, Via.LOADER)
                            : pick(Via.SIDE_STORE, Via.SHORT_CONNECTION, Via.DRIVER),
                    verb,
                    write.key());
        }
        Program.Use use = new Program.Use(
                rank(),
                oneIn(3) ? Via.DEFAULT_STORE : pick(Via.values()),
                verb == Verb.GET ? Verb.ADD : verb,
                keys.get(chance.nextInt(keys.size())));
        if (use.verb() == Verb.SET || use.verb() == Verb.ADD) {
            writes.add(use);
        }
        return use;
    }

    private int rank() {
        return chance.nextInt(size);
    }

    private int ranks() {
        return chance.nextInt(1 << size);
    }

    private boolean oneIn(int count) {
        return chance.nextInt(count) == 0;
    }

    @SafeVarargs
    private <T> T pick(T... choices) {
        return choices[chance.nextInt(choices.length)];
    }
}
