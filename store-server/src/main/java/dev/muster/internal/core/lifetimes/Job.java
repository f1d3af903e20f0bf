package dev.muster.internal.core.lifetimes;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.keyspace.Keyspaces;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;

/** One job's application keys: what PyTorch's own store would hold from its start until its host goes. */
final class Job {
    private final Keyspace keys;
    private Keyspace defaultStore;
    /** How the runs that share the default store began; see {@link KeyShape#opening}. */
    private int openings;

    private long defaultStoreSinceRun;
    private boolean usedByAGroup;

    Job(Keyspace keys, Keyspace defaultStore) {
        this.keys = keys;
        this.defaultStore = defaultStore;
    }

    Keyspace keys() {
        return keys;
    }

    Keyspace defaultStore() {
        return defaultStore;
    }

    /** Keys that only plain clients have used stay when those clients go. */
    boolean isUsedByAGroup() {
        return usedByAGroup;
    }

    void markUsedByAGroup() {
        usedByAGroup = true;
    }

    /** Whether the run begins as an earlier one did, and so would meet that one's keys on PyTorch's own store. */
    boolean isRepeatedBy(Run run) {
        return run.exchanges().hasOpening(openings);
    }

    void shareDefaultStoreWith(Run run, Keyspaces spaces) {
        run.useDefaultStore(defaultStore, spaces);
        noteIfMet(run);
    }

    /**
     * Records how the run began, but only once two of its members have exchanged. Until then its members may just be
     * the first ranks of the next run.
     */
    void noteIfMet(Run run) {
        if (run.exchanges().hasMet() && run.defaultStore() == defaultStore) {
            openings |= run.exchanges().openings();
        }
    }

    boolean hasHadARun() {
        return openings != 0;
    }

    void renewDefaultStore(Keyspace fresh, long sinceRun, Keyspaces spaces) {
        spaces.release(defaultStore);
        defaultStore = fresh;
        defaultStoreSinceRun = sinceRun;
        openings = 0;
    }

    boolean hasRenewedDefaultStoreAfter(long runId) {
        return defaultStoreSinceRun > runId;
    }

    void writeTo(StateWriter out) {
        out.number(keys.id())
                .number(defaultStore.id())
                .number(openings)
                .number(defaultStoreSinceRun)
                .flag(usedByAGroup);
    }

    Job(StateReader in, Keyspaces spaces) {
        this(spaces.get(in.number()), spaces.get(in.number()));
        openings = in.integer();
        defaultStoreSinceRun = in.number();
        usedByAGroup = in.flag();
    }
}
