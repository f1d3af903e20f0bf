package dev.muster.internal.host.replica;

import java.util.List;

/** Where a {@link Sequencer} puts its entries: Ratis for a server with a data folder, and otherwise memory. */
public interface Log {
    long nowMillis();

    /** Calls back once the entry has been applied here. If that may never be, it stops the sequencer instead. */
    void append(Entry entry, Runnable whenApplied);

    /** Whether no other member can be leading yet. */
    boolean holdsLease();

    /** Runs the task once the frames that have arrived have been passed in. */
    void soon(Runnable task);

    /** The admin ports of a cluster. */
    List<String> members();
}
