package dev.muster.it.runs;

import java.util.List;
import java.util.stream.Collectors;

/**
 * A job as a list of steps. Each step ends before the next begins, so the values that it reads are the same on any
 * correct store.
 *
 * @param hasDriver whether a driver hosts PyTorch's store. Otherwise rank 0 does.
 */
record Program(long seed, int worldSize, boolean hasDriver, List<Step> steps) {
    /** Holds a plain store from the first step to the last. */
    static final int DRIVER = -1;

    /** Connects for one call at a time. */
    static final int VISITOR = -2;

    /** Not Python: the process ends. */
    static final String EXIT = "exit";

    /** Python with {@code runs/moves.py} in scope, which these ranks or other processes run at the same time. */
    record Step(List<Integer> players, String code) {
        @Override
        public String toString() {
            String who = players.stream()
                    .map(player -> player == DRIVER ? "driver" : player == VISITOR ? "visitor" : player.toString())
                    .collect(Collectors.joining(","));
            return who + ": " + code;
        }
    }

    /** The program as far as that step. */
    String upTo(int last) {
        return "-Dseed=%d -Dprograms=1: %d ranks, %s\n"
                        .formatted(seed, worldSize, hasDriver ? "with a driver" : "hosted by rank 0")
                + steps.stream().limit(last + 1L).map(step -> "  " + step).collect(Collectors.joining("\n"));
    }
}
