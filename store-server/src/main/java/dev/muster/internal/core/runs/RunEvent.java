package dev.muster.internal.core.runs;

/** Something that happened to a numbered run. The prefix is empty for the default group, and is a client's text. */
public sealed interface RunEvent {
    long run();

    String prefix();

    record Opened(long run, String prefix, Worker cause) implements RunEvent {}

    record Formed(long run, String prefix, long tookMillis) implements RunEvent {}

    record Closed(long run, String prefix, Ending ending) implements RunEvent {}

    /** Connections were closed because they could no longer succeed; {@code first} is one of them. */
    record Fenced(long run, String prefix, int workers, Worker first, String why) implements RunEvent {}
}
