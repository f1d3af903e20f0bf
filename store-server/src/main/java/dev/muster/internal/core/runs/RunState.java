package dev.muster.internal.core.runs;

/** Where a run is in its life. Only the newest run under a prefix can be open. */
public enum RunState {
    /** Open, and as far as the wire shows the group lacks someone. */
    FORMING,
    /** Open, and the group has looked whole. */
    FORMED,
    /** Its members keep its keys, and newcomers get the next run. */
    CLOSED,
    /** Its members and keys are gone. */
    ENDED;

    boolean canBecome(RunState next) {
        return switch (this) {
            case FORMING -> next == FORMED || next == CLOSED;
            case FORMED -> next == CLOSED;
            case CLOSED -> next == ENDED;
            case ENDED -> false;
        };
    }
}
