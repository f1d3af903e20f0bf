package dev.muster.internal.core.torch;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import org.jspecify.annotations.Nullable;

/**
 * What a key means to PyTorch.
 *
 * @param prefix for a group's key, the foreign prefix that the group lives under, or empty; for a launcher's key, the
 *     part that names the launch
 * @param subgroup the subgroup's name, or null in the default group
 * @param rank whose key it is, within its group or launch, or -1 if the name does not tell
 * @param attempt the restart count that the key carries, or -1
 * @param root what a rendezvous has put before it
 */
public record KeyShape(Kind kind, String prefix, @Nullable String subgroup, int rank, int attempt, Root root) {
    public static final String DEFAULT_PREFIX = "";
    public static final KeyShape APPLICATION = of(Kind.APPLICATION, DEFAULT_PREFIX);

    /** The {@link #opening}s that begin with gloo. */
    public static final int GLOO_OPENINGS = 0b10101010;

    /** What {@code env://} and {@code tcp://} put before every key. It differs with the release and the launcher. */
    public enum Root {
        /** As with {@code store=}. */
        NONE(0),
        DEFAULT_PG(2),
        WORKER(4),
        WORKER_AND_DEFAULT_PG(6);

        private final int firstBit;

        Root(int firstBit) {
            this.firstBit = firstBit;
        }
    }

    public enum Lifetime {
        STORE,
        JOB,
        /** As the job, but begun afresh when a group forms over an earlier one's keys. */
        DEFAULT_STORE,
        LAUNCH,
        RUN
    }

    public enum Kind {
        /** Under a {@code --keep-prefix}. */
        KEPT(Lifetime.STORE),
        /** {@code init/}, to which each rank adds itself. */
        WORKER_COUNT(Lifetime.STORE),
        APPLICATION(Lifetime.JOB),
        RPC(Lifetime.JOB),
        /** What a program or library keeps in the store of its default group. */
        DEFAULT_STORE(Lifetime.DEFAULT_STORE),
        LAUNCHER(Lifetime.LAUNCH),
        /** An agent announces itself with this, just before it starts workers. */
        ROLE_INFO(Lifetime.LAUNCH),
        /** Where a c10d rendezvous tells its workers to find their store. */
        WORKERS_ADDRESS(Lifetime.LAUNCH),
        WORKERS_PORT(Lifetime.LAUNCH),
        /** A key of a backend that has no kind of its own. It may be written many times. */
        BACKEND(Lifetime.RUN),
        /** A watchdog polls it, and aborts if it is there. */
        FAILURE_SIGNAL(Lifetime.RUN),
        /** Gloo's {@code rank_N}, which releases up to 2.0 set just before the address. */
        GLOO_HOST(Lifetime.RUN),
        GLOO_ADDRESS(Lifetime.RUN),
        /** The id of a communicator of NCCL, or of a backend modelled on it. */
        GROUP_ID(Lifetime.RUN),
        /** The same for a send and receive between two ranks. */
        PAIR_ID(Lifetime.RUN),
        BARRIER(Lifetime.RUN),
        BARRIER_PASSED(Lifetime.RUN);

        private final Lifetime lifetime;

        Kind(Lifetime lifetime) {
            this.lifetime = lifetime;
        }
    }

    static KeyShape of(Kind kind, String prefix) {
        return new KeyShape(kind, prefix, null, -1, -1, Root.NONE);
    }

    /** Whether a subgroup is named by how many groups its rank had made before. */
    public static boolean isCountedName(String subgroup) {
        return KeyText.number(subgroup, 0, subgroup.length()) >= 0;
    }

    /** Whether it is named by a hash of its ranks and that count, as under {@code use_local_synchronization}. */
    public static boolean isHashedName(String subgroup) {
        return KeyText.isHashedName(subgroup);
    }

    public Lifetime lifetime() {
        return kind.lifetime;
    }

    /** Whether PyTorch builds a group with it: an address, an id or an init barrier. */
    public boolean isFormation() {
        return kind.lifetime == Lifetime.RUN && kind != Kind.BACKEND && kind != Kind.FAILURE_SIGNAL;
    }

    /** Whether it forms the default group, and so involves every rank. */
    public boolean isWorld() {
        return subgroup == null && isFormation() && kind != Kind.PAIR_ID;
    }

    /** As {@link #isWorld}, or the likely id of the default group under a backend that Muster does not know. */
    public boolean involvesAllRanks() {
        return isWorld() || (kind == Kind.BACKEND && subgroup == null && rank == 0);
    }

    public boolean isGloo() {
        return kind == Kind.GLOO_ADDRESS || kind == Kind.GLOO_HOST;
    }

    public boolean isId() {
        return kind == Kind.GROUP_ID || kind == Kind.PAIR_ID;
    }

    public boolean isBarrier() {
        return kind == Kind.BARRIER || kind == Kind.BARRIER_PASSED;
    }

    /** Whether one member writes it for others to read. */
    public boolean isPublished() {
        return isGloo() || isId() || kind == Kind.BACKEND;
    }

    /**
     * Returns one bit that says how a group begins, if this is its first key. There is a bit for each {@link Root},
     * with and without gloo's addresses. All ranks of one group get the same bit.
     */
    public int opening() {
        return 1 << ((isGloo() && isWorld() ? 1 : 0) + root.firstBit);
    }

    /** The bits of both openings under this key's root. */
    public int openingsOnItsStore() {
        return 0b11 << root.firstBit;
    }

    public boolean viaRendezvous() {
        return root != Root.NONE;
    }

    public void writeTo(StateWriter out) {
        out.text(kind.name())
                .text(prefix)
                .optional(subgroup, out::text)
                .number(rank)
                .number(attempt)
                .text(root.name());
    }

    public static KeyShape read(StateReader in) {
        return new KeyShape(
                Kind.valueOf(in.text()),
                in.text(),
                in.optional(in::text),
                in.integer(),
                in.integer(),
                Root.valueOf(in.text()));
    }
}
