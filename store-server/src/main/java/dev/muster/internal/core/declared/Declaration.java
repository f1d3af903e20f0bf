package dev.muster.internal.core.declared;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;

/**
 * What a process says of itself when it asks for a store.
 *
 * @param process tells apart the processes of one agent, which pids do not for long
 * @param returning whether the process has been a rank before
 * @param device the name that its PyTorch gives to a device from a plug-in
 */
public record Declaration(
        Role role,
        Address address,
        Hosting hosting,
        int rank,
        int worldSize,
        long process,
        int pid,
        boolean returning,
        String device,
        Expectation expectation) {

    public enum Role {
        RANK,
        /** torchrun. */
        LAUNCHER,
        /** It came through a rendezvous but forms no process group, as RPC does. */
        CLIENT,
        /** A store that the program built. It is taken only while the rendezvous stands in for a server there. */
        GUEST,
        /**
         * Clients that say nothing of themselves, such as a monitor or a rank without the hook. Unlike a guest they may
         * be part of a group. The source of their {@link Expectation} is the address that they dialled from.
         */
        PLAIN
    }

    /** Its part on PyTorch's own store. That decides whom it waits for, and how long application keys live. */
    public enum Hosting {
        HOSTS,
        NEEDS_HOST,
        /** A launcher or somebody else would be running the server already. */
        HOSTED_ELSEWHERE,
        /** Its group has formed on a store of its own, such as a file, and is only watched. */
        OWN_STORE,
        /** It hosts, and its agent has bound the port. Whatever began to form under an earlier host is over. */
        HOLDS,
        /** Nobody answers at the address, so it is taken only if the rendezvous is under way without its host. */
        FOLLOWS;

        public boolean hosts() {
            return this == HOSTS || this == HOLDS;
        }
    }

    /**
     * Names a rendezvous within its job.
     *
     * @param endpoint the host and port that the script asked for
     * @param scope the command or node that it is private to, or empty if it spans the job
     */
    public record Address(String endpoint, String scope) {
        /** The scope in which a node's ranks wait while nobody listens at the endpoint. Other nodes' ranks are not seen there. */
        public static final String UNHELD = "unheld";

        void writeTo(StateWriter out) {
            out.unicode(endpoint).unicode(scope);
        }

        static Address read(StateReader in) {
            return new Address(in.unicode(), in.unicode());
        }
    }

    /**
     * What the process's launcher or scheduler told it.
     *
     * @param source such as {@code Slurm}; empty if nobody did
     * @param firstOnNode with {@code countOnNode}, the ranks that run beside it; the count is zero if unknown
     */
    public record Expectation(String source, int rank, int worldSize, int firstOnNode, int countOnNode) {
        public static final Expectation NONE = new Expectation("", 0, 0, 0, 0);

        public boolean contradicts(int itsRank, int itsWorldSize) {
            return !source.isEmpty() && (rank != itsRank || worldSize != itsWorldSize);
        }

        void writeTo(StateWriter out) {
            out.unicode(source)
                    .number(rank)
                    .number(worldSize)
                    .number(firstOnNode)
                    .number(countOnNode);
        }

        static Expectation read(StateReader in) {
            return new Expectation(in.unicode(), in.integer(), in.integer(), in.integer(), in.integer());
        }
    }

    public Declaration {
        if (role == Role.RANK && (rank < 0 || rank >= worldSize)) {
            throw new IllegalArgumentException("a world of size " + worldSize + " has no rank " + rank);
        }
    }

    public Declaration at(Address other) {
        return new Declaration(role, other, hosting, rank, worldSize, process, pid, returning, device, expectation);
    }

    /** The length of its text, for the budget. */
    int chars() {
        return address.endpoint.length() + address.scope.length() + device.length() + expectation.source.length();
    }

    void writeTo(StateWriter out) {
        address.writeTo(out.text(role.name()));
        out.text(hosting.name()).number(rank).number(worldSize).number(process).number(pid);
        expectation.writeTo(out.flag(returning).unicode(device));
    }

    static Declaration read(StateReader in) {
        return new Declaration(
                Role.valueOf(in.text()),
                Address.read(in),
                Hosting.valueOf(in.text()),
                in.integer(),
                in.integer(),
                in.number(),
                in.integer(),
                in.flag(),
                in.unicode(),
                Expectation.read(in));
    }
}
