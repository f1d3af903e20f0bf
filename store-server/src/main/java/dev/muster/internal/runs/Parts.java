package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspaces;
import dev.muster.internal.keyspace.Timers;
import dev.muster.internal.limits.Budget;
import java.util.function.Consumer;

/** What the classes of one store share. */
record Parts(
        StoreSettings settings,
        Budget budget,
        Timers timers,
        Keyspaces keyspaces,
        KeyShapes shapes,
        Processes processes,
        Serials serials,
        Backlog backlog,
        Consumer<RunEvent> events) {}
