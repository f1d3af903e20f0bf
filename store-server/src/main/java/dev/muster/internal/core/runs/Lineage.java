package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The live runs of the default group, or of the group under one foreign prefix, in order. */
public final class Lineage {
    private static final int MOST_REPLACED = 65_536;

    /** The newest run in which two members exchanged. It may have ended since. */
    public record Successor(long runId, long number, long series, long metAtMillis) {}

    private final TreeMap<Long, Run> runs = new TreeMap<>();
    /** Stale processes that have let go of their old connection, and may come back on a new one. */
    private final Set<ProcessId> replaced = new LinkedHashSet<>();

    private @Nullable Successor newestMet;

    public @Nullable Run newest() {
        return runs.isEmpty() ? null : runs.get(runs.lastKey());
    }

    public @Nullable Run before(Run run) {
        return valueOf(runs.lowerEntry(run.id()));
    }

    public @Nullable Run after(Run run) {
        return valueOf(runs.higherEntry(run.id()));
    }

    public @Nullable Successor successorOf(Run run) {
        return newestMet != null && newestMet.runId() > run.id() ? newestMet : null;
    }

    public void rememberReplaced(ProcessId process) {
        if (process.isKnown() && replaced.size() < MOST_REPLACED) {
            replaced.add(process);
        }
    }

    /**
     * Returns whether the process was remembered as replaced, and forgets it. It must match only once, because a
     * restarted container may have the same address and pid.
     */
    public boolean forgetReplaced(ProcessId process) {
        return !replaced.isEmpty() && replaced.remove(process);
    }

    void add(Run run) {
        runs.put(run.id(), run);
    }

    void remove(Run run) {
        runs.remove(run.id());
    }

    /** Call it again when the run's series changes. */
    void met(Run run, long nowMillis) {
        if (newestMet == null || newestMet.runId() < run.id()) {
            newestMet = new Successor(run.id(), run.number(), run.series(), nowMillis);
        } else if (newestMet.runId() == run.id()) {
            newestMet = new Successor(run.id(), run.number(), run.series(), newestMet.metAtMillis());
        }
    }

    private static @Nullable Run valueOf(Map.@Nullable Entry<Long, Run> entry) {
        return entry == null ? null : entry.getValue();
    }

    /** Its runs are written apart. */
    void writeTo(StateWriter out) {
        out.each(replaced, process -> process.writeTo(out));
        out.optional(
                newestMet,
                met -> out.number(met.runId())
                        .number(met.number())
                        .number(met.series())
                        .number(met.metAtMillis()));
    }

    void readFrom(StateReader in) {
        in.each(() -> replaced.add(ProcessId.read(in)));
        newestMet = in.optional(() -> new Successor(in.number(), in.number(), in.number(), in.number()));
    }
}
