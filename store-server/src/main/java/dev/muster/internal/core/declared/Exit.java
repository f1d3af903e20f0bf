package dev.muster.internal.core.declared;

/** How a rank left its run. */
public enum Exit {
    /** It destroyed its group, or exited cleanly. */
    GOODBYE,
    /** Its init raised. The process may live on, and try again. */
    INIT_FAILED,
    CRASHED,
    /** Its user or its launcher ended it. */
    STOPPED,
    /** It has found its group somewhere else, and leaves no trace here. */
    WITHDRAWN
}
