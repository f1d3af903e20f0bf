package dev.muster.internal.host.replica;

/**
 * The last time that a job had no server. Its ranks could do nothing then, so that time does not count towards a finding.
 *
 * @param toMillis when its last agent was back, or a little after the server was if one still is not
 * @param earlierMillis the outages that came just before
 */
public record Outage(long fromMillis, long toMillis, long earlierMillis) {
    static final Outage NONE = new Outage(0, 0, 0);

    /** How long an outage is taken to go on after a new leader has begun. Agents find it well within this. */
    private static final long RETURN_MILLIS = 5000;

    /** Outages this close together may fall into one wait. */
    private static final long TOGETHER_MILLIS = 60_000;

    /** How old a wait must be by now to have lasted for this long with a server. */
    public long stretch(long stallAfterMillis, long nowMillis) {
        return nowMillis >= toMillis + stallAfterMillis
                ? stallAfterMillis
                : stallAfterMillis + earlierMillis + Math.max(0, Math.min(nowMillis, toMillis) - fromMillis);
    }

    /** The next one, which began when the old leader was last known to serve. */
    public Outage followedBy(long sinceMillis, long nowMillis) {
        long earlier = sinceMillis - toMillis > TOGETHER_MILLIS
                ? 0
                : earlierMillis + Math.min(sinceMillis, toMillis) - fromMillis;
        return new Outage(sinceMillis, nowMillis + RETURN_MILLIS, earlier);
    }

    Outage overAt(long nowMillis) {
        return new Outage(fromMillis, Math.min(toMillis, nowMillis), earlierMillis);
    }
}
