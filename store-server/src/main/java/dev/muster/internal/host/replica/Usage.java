package dev.muster.internal.host.replica;

/** What counts against a server's limits. */
public record Usage(long bytes, int connections, int jobs) {
    public static final Usage NONE = new Usage(0, 0, 0);
}
