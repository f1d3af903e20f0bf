package dev.muster.internal.core.store.programs;

import java.util.List;
import java.util.stream.Collectors;

/**
 * What a user might run against one store, as steps that every rank goes through in order. Any list of steps is a program:
 * a step that makes no sense where it stands is left out, which lets a failing program be shrunk.
 *
 * @param schedule the seed of the order in which the processes get their turns
 */
record Program(
        Release release,
        boolean sharedPids,
        Host host,
        int size,
        boolean sizeKnown,
        boolean initBarrier,
        long schedule,
        List<Step> steps) {
    enum Release {
        V1_9,
        V2_0,
        V2_1,
        V2_4,
        V2_14;

        boolean isBefore(Release other) {
            return compareTo(other) < 0;
        }
    }

    /** Who would run PyTorch's own store. */
    enum Host {
        RANK_ZERO,
        DRIVER,
        LAUNCHER
    }

    enum Backend {
        GLOO,
        LAZY_GLOO,
        NCCL,
        /** Several ids, as above 128 ranks. */
        LARGE_NCCL,
        /** A device that Muster has not heard of. */
        UNKNOWN
    }

    /** Where init_process_group gets its store. */
    enum Source {
        ENV,
        NEW_STORE,
        NEW_UNCOUNTED_STORE,
        SAME_STORE
    }

    /** The connection through which an application key is used. */
    enum Via {
        DEFAULT_STORE,
        SIDE_STORE,
        SHORT_CONNECTION,
        /** A forked process that clones the default store. */
        LOADER,
        DRIVER,
        /** A new process that counts itself as a rank does, and then stays. */
        MONITOR
    }

    enum Verb {
        SET,
        GET,
        ADD,
        CHECK,
        DELETE
    }

    /** A set of ranks is a mask, with a bit for each. */
    sealed interface Step {}

    record Init(Backend backend, Source source) implements Step {}

    /** Those who keep the group keep its connections open. */
    record Destroy(int keepers) implements Step {}

    record Collective() implements Step {}

    record Subgroup(int ranks, boolean gloo) implements Step {}

    record SendRecv(int from, int to) implements Step {}

    /** The ranks go on through a clone, as after shrink_group. */
    record Clone(int ranks, int dropOriginal) implements Step {}

    record Use(int rank, Via via, Verb verb, String key) implements Step {}

    /** Another process lists and reads every key, as PyTorch's debug page does. */
    record Observe(int afterRank) implements Step {}

    record Finish(int rank) implements Step {}

    /** Longer than any fence, hold or finding takes. */
    record Sleep(int rank) implements Step {}

    /** The ranks keep step without the store. */
    record Meet() implements Step {}

    /** The ranks exit, but for those that hang on, and new processes take over. */
    record Restart(int zombies) implements Step {}

    /** The operator resets the store. PyTorch's would be started again. */
    record Reset() implements Step {}

    boolean sendsPids() {
        return release == Release.V2_14;
    }

    Program with(List<Step> otherSteps, int otherSize, boolean known, boolean shared) {
        return new Program(release, shared, host, otherSize, known, initBarrier, schedule, otherSteps);
    }

    /** The same program with other turns. The schedule also picks a few variants, by its remainders, and these stay. */
    Program rescheduled(int number) {
        return new Program(release, sharedPids, host, size, sizeKnown, initBarrier, schedule + 30L * number, steps);
    }

    @Override
    public String toString() {
        return "%d ranks of %s, hosted by %s%s%s%s"
                        .formatted(
                                size,
                                release,
                                host,
                                sharedPids ? ", sharing pids" : "",
                                sizeKnown ? ", --world-size" : "",
                                initBarrier ? ", init barrier" : "")
                + steps.stream().map(step -> "\n  " + step).collect(Collectors.joining());
    }
}
