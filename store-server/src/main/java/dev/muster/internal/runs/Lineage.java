package dev.muster.internal.runs;

import org.jspecify.annotations.Nullable;

/** The runs of the default group, or of the group under one foreign prefix, in order. */
final class Lineage {
    final String scope;

    @Nullable
    Run newest;

    /** The newest run in which two members exchanged. It may be gone by now. */
    @Nullable
    Run newestMet;

    /** Runs with no members that are kept for the slow members of the run before. */
    int awaitingStragglers;

    Lineage(String scope) {
        this.scope = scope;
    }

    void append(Run run) {
        run.previous = newest;
        if (newest != null) {
            newest.next = run;
        }
        newest = run;
    }

    void remove(Run run) {
        if (run.previous != null) {
            run.previous.next = run.next;
        }
        if (run.next != null) {
            run.next.previous = run.previous;
        } else {
            newest = run.previous;
        }
        run.previous = null;
        run.next = null;
    }

    /** The newer run of another job that has taken this one's place, if there is one. */
    @Nullable
    Run replacementOf(Run run) {
        return newestMet != null && newestMet.serial > run.serial && newestMet.job != run.job ? newestMet : null;
    }
}
