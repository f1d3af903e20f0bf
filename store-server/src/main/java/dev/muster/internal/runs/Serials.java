package dev.muster.internal.runs;

/** Puts a store's connections, seats and runs in one order. Many can share a millisecond. */
final class Serials {
    private long last;

    long next() {
        return ++last;
    }
}
