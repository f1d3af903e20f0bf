package dev.muster.internal.core.declared;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Who came to a declared run, and how it has gone.
 *
 * @param joined how many different ranks came
 * @param entries one for each of those, unless the run has ended and they have been forgotten
 * @param first the earliest incident that no replacement has undone
 * @param watched whether it formed on a store of its own or with plain clients, so that ranks which never came may still be in it
 */
public record Roster(
        Declaration.Address address,
        int worldSize,
        int joined,
        RunResult.Outcome outcome,
        @Nullable Incident first,
        List<Entry> entries,
        boolean watched) {

    /** The last holder of a seat, which has finished if it left with a goodbye. */
    public record Entry(
            int rank,
            Worker worker,
            boolean present,
            boolean finished,
            boolean returning,
            Declaration.Expectation expectation) {}

    public boolean isFull() {
        return joined == worldSize;
    }

    /** A rank that was stopped did not fail. */
    public @Nullable Incident firstFailure() {
        return first == null || first.how() == Exit.STOPPED ? null : first;
    }

    public Roster withoutEntries() {
        return new Roster(address, worldSize, joined, outcome, first, List.of(), watched);
    }

    public Roster withOneEntryPerHost(int most) {
        Map<String, Entry> byHost = new LinkedHashMap<>();
        entries.forEach(entry -> byHost.putIfAbsent(entry.worker.where(), entry));
        return new Roster(
                address,
                worldSize,
                joined,
                outcome,
                first,
                byHost.values().stream().limit(most).toList(),
                watched);
    }

    public void writeTo(StateWriter out) {
        address.writeTo(out);
        out.number(worldSize).number(joined).text(outcome.name()).optional(first, incident -> incident.writeTo(out));
        out.each(entries, entry -> {
            entry.worker.writeTo(out.number(entry.rank));
            entry.expectation.writeTo(
                    out.flag(entry.present).flag(entry.finished).flag(entry.returning));
        });
        out.flag(watched);
    }

    public static Roster read(StateReader in) {
        return new Roster(
                Declaration.Address.read(in),
                in.integer(),
                in.integer(),
                RunResult.Outcome.valueOf(in.text()),
                in.optional(() -> Incident.read(in)),
                in.list(() -> new Entry(
                        in.integer(),
                        Worker.read(in),
                        in.flag(),
                        in.flag(),
                        in.flag(),
                        Declaration.Expectation.read(in))),
                in.flag());
    }
}
