package dev.muster.internal.explain.history;

import java.util.List;

/** Where ended runs go: into this server's history, or into a cluster's. */
public interface HistorySink {
    /** It gives them their ids. */
    void file(List<PastRun> runs);

    /** False while some wait for a leader. */
    default boolean hasFiledAll() {
        return true;
    }

    /** The findings that an earlier leader had seen in a run that is not filed yet. */
    default List<PastRun.Note> notesOf(String store, long run, long openedAtMillis) {
        return List.of();
    }

    /** Leaves a run's findings for the next leader. */
    default void keepNotes(String store, long run, long openedAtMillis, List<PastRun.Note> notes) {}
}
