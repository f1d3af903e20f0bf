package dev.muster.internal.runs;

import org.jspecify.annotations.Nullable;

/**
 * What a key means to PyTorch.
 *
 * @param scope for a group key, the foreign prefix it lives under, or empty; for a launcher key, the launcher's id
 * @param subgroup the subgroup's name, or null in the default group
 * @param index a rank, or for {@link Kind#ROLE_INFO} an agent's index; else -1
 * @param attempt the restart count that the key carries, or -1
 */
record KeyShape(Kind kind, String scope, @Nullable String subgroup, int index, int attempt) {
    static final String DEFAULT_SCOPE = "";

    static final KeyShape APPLICATION = of(Kind.APPLICATION, DEFAULT_SCOPE);
    static final KeyShape GROUP = of(Kind.GROUP, DEFAULT_SCOPE);

    enum Lifetime {
        STORE,
        JOB,
        LAUNCHER,
        RUN
    }

    enum Kind {
        KEPT(Lifetime.STORE),
        /** {@code init/}, which {@link Job} recounts when a job ends. */
        WORKER_COUNT(Lifetime.STORE),
        APPLICATION(Lifetime.JOB),
        RPC(Lifetime.JOB),
        LAUNCHER(Lifetime.LAUNCHER),
        ROLE_INFO(Lifetime.LAUNCHER),
        /** Where a c10d rendezvous tells its workers to find their store. */
        WORKERS_ADDRESS(Lifetime.LAUNCHER),
        WORKERS_PORT(Lifetime.LAUNCHER),
        /** Any group key that has no kind of its own. */
        GROUP(Lifetime.RUN),
        DUMP_SIGNAL(Lifetime.RUN),
        /** Gloo's {@code rank_N}, which releases up to 2.0 set just before the address. */
        GLOO_HOST(Lifetime.RUN),
        GLOO_ADDRESS(Lifetime.RUN),
        NCCL_ID(Lifetime.RUN),
        /** One of several ids, which ranks other than 0 publish too. */
        NCCL_ROOT_ID(Lifetime.RUN),
        NCCL_PAIR(Lifetime.RUN),
        BARRIER(Lifetime.RUN),
        BARRIER_PASSED(Lifetime.RUN);

        final Lifetime lifetime;

        Kind(Lifetime lifetime) {
            this.lifetime = lifetime;
        }
    }

    static KeyShape of(Kind kind, String scope) {
        return new KeyShape(kind, scope, null, -1, -1);
    }

    boolean isFormation() {
        return kind.lifetime == Lifetime.RUN && kind != Kind.GROUP && kind != Kind.DUMP_SIGNAL;
    }

    boolean isWorld() {
        return subgroup == null && isFormation() && kind != Kind.NCCL_PAIR;
    }

    boolean isGloo() {
        return kind == Kind.GLOO_ADDRESS || kind == Kind.GLOO_HOST;
    }

    boolean isNcclId() {
        return kind == Kind.NCCL_ID || kind == Kind.NCCL_ROOT_ID;
    }

    boolean isBarrier() {
        return kind == Kind.BARRIER || kind == Kind.BARRIER_PASSED;
    }

    /** Whether one member writes it, once, for the others to read. */
    boolean isPublished() {
        return isFormation() && !isBarrier();
    }
}
