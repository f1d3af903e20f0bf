package dev.muster.internal.core.state;

/**
 * The versions of what a log's entries do, and of the bytes of entries and snapshots. A logged command never changes its
 * meaning: new behaviour is a new command under a new version, which a cluster uses once every member knows it.
 */
public final class Rules {
    /** Each member matched a rank's error against a list of phrases. */
    public static final int FIRST = 1;

    /** The leader logs whether an error came from a lost peer. Agents may declare held ports and plain clients. */
    public static final int SECOND = 2;

    /**
     * The log holds how long each agent waits for a server, and how much the leader's disk has room for. A request that
     * is still arriving counts once against the limits, where it counted twice. A timer that is set during an outage is put
     * off only by the rest of it.
     */
    public static final int THIRD = 3;

    public static final int NEWEST = THIRD;

    private Rules() {}
}
