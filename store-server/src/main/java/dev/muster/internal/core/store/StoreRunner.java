package dev.muster.internal.core.store;

import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.protocol.Reply;
import java.util.List;
import java.util.function.Supplier;

/** Applies commands to one store, and carries out their effects. Every store runs in one: a port's, and a job's. */
public final class StoreRunner {
    /** Whoever holds the store's connections. */
    public interface Owner {
        void send(long connection, Reply reply);

        /** The store has forgotten it. */
        void close(long connection);

        int connections();

        /** The store has failed, and an empty one has taken its place. */
        void closeAll();

        StoreEvents events();

        /** Called after each command, before its effects. */
        default void holds(long bytes) {}

        default void tell(int agent, Notice notice) {}

        default void recallCopies() {}

        default void ended(EndedRun run) {}
    }

    private final String name;
    private final Supplier<Store> emptyStore;
    private final Owner owner;
    private Store store;
    private boolean isAbandoned;

    public StoreRunner(String name, Supplier<Store> emptyStore, Owner owner) {
        this.name = name;
        this.emptyStore = emptyStore;
        this.owner = owner;
        this.store = emptyStore.get();
    }

    /** For reading. Commands go through {@link #apply}. */
    public Store store() {
        return store;
    }

    public void replace(Store restored) {
        store = restored;
        owner.holds(store.usedBytes());
    }

    /**
     * Applies the command. An {@link Error}, such as running out of memory, is left to the caller, because other
     * members of a cluster may apply the same command without it.
     */
    public void apply(Command command) {
        List<Effect> effects;
        try {
            effects = store.apply(command);
        } catch (RuntimeException fault) {
            fail(fault);
            return;
        }
        owner.holds(store.usedBytes());
        for (int i = 0; i < effects.size(); i++) {
            carryOut(effects.get(i), command.atMillis());
        }
    }

    /** A store that threw may be half changed, and wrong answers would be worse than closed connections. */
    public void fail(Throwable fault) {
        replace(emptyStore.get());
        owner.events().storeFailed(name, owner.connections(), fault);
        owner.closeAll();
    }

    /** The store is closing under its runs. They are reported as they are now, and not as its closing leaves them. */
    public void abandon(long nowMillis) {
        isAbandoned = true;
        for (StoreView.Run run : store.view().runs()) {
            RunSummary summary = new RunSummary(
                    run.number(),
                    run.prefix(),
                    run.openedAtMillis(),
                    run.formedAtMillis(),
                    run.ending(),
                    nowMillis,
                    run.peakMembers(),
                    run.fenced());
            owner.events().ended(new EndedRun(name, summary, run.roster(), run.ending() == null), nowMillis);
        }
    }

    private void carryOut(Effect effect, long nowMillis) {
        if (effect instanceof Effect.Send send) {
            owner.send(send.connection(), send.reply());
        } else if (effect instanceof Effect.Fence fence) {
            owner.close(fence.connection());
        } else if (effect instanceof Effect.Refuse refuse) {
            owner.events().refused(name, refuse.reason(), refuse.worker(), refuse.detail());
            owner.close(refuse.connection());
        } else if (effect instanceof Effect.Tell tell) {
            owner.tell(tell.agent(), tell.notice());
        } else if (effect instanceof Effect.Recall) {
            owner.recallCopies();
        } else if (effect instanceof Effect.Report report) {
            owner.events().happened(name, report.event());
        } else if (effect instanceof Effect.Ended ended && !isAbandoned) {
            EndedRun run = new EndedRun(name, ended.run(), ended.roster(), false);
            owner.ended(run);
            owner.events().ended(run, nowMillis);
        } else if (effect instanceof Effect.Restarted) {
            owner.events().restarted(name, nowMillis);
        }
    }
}
