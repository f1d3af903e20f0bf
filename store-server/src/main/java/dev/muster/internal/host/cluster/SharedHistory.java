package dev.muster.internal.host.cluster;

import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.HistorySink;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.replica.Archive;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.Step;
import dev.muster.internal.host.replica.Tables;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Predicate;
import tools.jackson.databind.json.JsonMapper;

/** Puts ended runs, and the findings of those under way, into the log. What cannot go now waits here. Thread-safe. */
final class SharedHistory implements HistorySink {
    private static final int MOST_WAITING = History.MOST_RUNS;

    /** A run with the most and the longest findings stays well within an entry. */
    private static final int ENTRY_BYTES = 512 * 1024;

    private final SharedLog shared;
    private final Tables tables;
    private final Predicate<String> isReplicated;
    private final Queue<Step> waiting = new LinkedBlockingQueue<>(MOST_WAITING);
    private final Object sending = new Object();

    SharedHistory(SharedLog shared, Tables tables, Predicate<String> isReplicated) {
        this.shared = shared;
        this.tables = tables;
        this.isReplicated = isReplicated;
    }

    @Override
    public void file(List<PastRun> runs) {
        runs.forEach(run -> waiting.offer(new Step.Remember(run)));
        send();
    }

    @Override
    public boolean hasFiledAll() {
        return waiting.isEmpty();
    }

    @Override
    public List<PastRun.Note> notesOf(String store, long run, long openedAtMillis) {
        String notes = tables.get(Tables.Table.NOTES, Archive.keyOf(store, run, openedAtMillis));
        return notes == null ? List.of() : List.of(JsonMapper.shared().readValue(notes, PastRun.Note[].class));
    }

    @Override
    public void keepNotes(String store, long run, long openedAtMillis, List<PastRun.Note> notes) {
        if (isReplicated.test(store)) {
            waiting.offer(new Step.Put(
                    Tables.Table.NOTES,
                    Archive.keyOf(store, run, openedAtMillis),
                    Tables.ANY,
                    JsonMapper.shared().writeValueAsString(notes)));
        }
    }

    /** Every report calls it, so what fails is tried again within a second or so. */
    private void send() {
        synchronized (sending) {
            try {
                while (!waiting.isEmpty()) {
                    List<Step> steps = new ArrayList<>();
                    int bytes = 0;
                    for (Iterator<Step> each = waiting.iterator(); each.hasNext() && bytes < ENTRY_BYTES; ) {
                        steps.add(each.next());
                        bytes += Entry.of(steps.subList(steps.size() - 1, steps.size()))
                                .toBytes()
                                .length;
                    }
                    shared.append(steps.toArray(Step[]::new));
                    steps.forEach(sent -> waiting.remove());
                }
            } catch (ClusterException noLeader) {
                // They go on waiting.
            }
        }
    }
}
