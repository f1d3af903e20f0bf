package dev.muster.internal.runs;

/** What a request does with a key, as far as the rules care. */
enum Access {
    SET,
    /** An ADD of anything but zero. */
    COUNT,
    WAIT,
    FETCH,
    /** A CHECK, or an ADD of zero. */
    POLL,
    OTHER
}
