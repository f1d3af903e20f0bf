package dev.muster.internal.host.replica;

/** Hears what applying the log causes. Only a leader passes it on. */
interface Observer {
    Observer NONE = new Observer() {};

    default void joined(LinkState link) {}

    default void owes(LinkState link, Output output) {}

    /** A key that was lent has changed. */
    default void recalled(String job) {}

    /** The link is over, or was never taken. */
    default void dismissed(long link, String reason) {}

    default JobEvents events() {
        return JobEvents.NONE;
    }
}
