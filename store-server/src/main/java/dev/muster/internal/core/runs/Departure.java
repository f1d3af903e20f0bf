package dev.muster.internal.core.runs;

/** A member that left before any exchange, and so left its seat empty. */
public record Departure(Worker worker, long atMillis) {}
