package dev.muster.internal.core.store.programs;

import dev.muster.protocol.Request;

/** The least thing that a process does. */
sealed interface Op {
    enum Purpose {
        GROUP,
        CLONE,
        SIDE,
        LOADER,
        OBSERVER,
        DRIVER,
        LAUNCHER
    }

    /**
     * One connection of a program.
     *
     * @param rank of the process that makes it, or -1
     * @param life the number of the group life that it was made in
     * @param hosts whether it keeps PyTorch's own store alive
     */
    record Socket(
            int number, Purpose purpose, String address, int pid, int rank, int life, boolean counted, boolean hosts) {
        @Override
        public int hashCode() {
            return number;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Socket that && number == that.number;
        }
    }

    record Open(Socket socket) implements Op {}

    record Close(Socket socket) implements Op {}

    /** Anything that PyTorch sends. If a token is given, the value read must be that one, and not another group's. */
    record Send(Socket socket, Request request, String token, int life) implements Op {}

    /** Arrives at the init barrier of 2.1 and later, and opens it if it is the last. */
    record Arrive(Socket socket, String key, int size) implements Op {}

    /** Reads a counter until it has reached the size. */
    record Poll(Socket socket, String key, int size, boolean exactly) implements Op {}

    /**
     * An application's request, whose answer is compared between the stores.
     *
     * @param generation goes up with each group life that Muster documents as starting with a clean default store
     */
    record Use(Socket socket, Request request, String key, int life, int generation) implements Op {}

    record Observe(Socket socket) implements Op {}

    /** Waits, without the store, until so many processes have come to the same point. */
    record Meet(int point, int count) implements Op {}

    record Sleep() implements Op {}

    record Reset(boolean groupIsAlive) implements Op {}

    /** Tells {@link Limits} where a rank is. It sends nothing. */
    record Mark(Event event, int rank, int life, int generation) implements Op {}

    enum Event {
        STARTS,
        BEGINS_INIT,
        SHOWS_RANK_ZERO,
        /** It has begun a step in which every rank takes part. */
        MEETS_ALL,
        DESTROYS,
        FINISHES_EARLY,
        HANGS_ON
    }
}
