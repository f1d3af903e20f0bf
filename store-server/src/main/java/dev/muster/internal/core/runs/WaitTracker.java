package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.torch.KeyShape;
import org.jspecify.annotations.Nullable;

/** What one connection is stuck on. A wait that timed out and was renewed, and polls of one key, are one wait. */
public final class WaitTracker {
    /** PyTorch polls every 10 ms and renews a wait at once. Anything slower has moved on. */
    private static final long LONGEST_GAP_MILLIS = 1000;

    /**
     * A client that still polls this long after the run's last progress is stuck, because it would have stopped
     * polling if that progress had satisfied it.
     */
    private static final long POLL_SLACK_MILLIS = 200;

    private @Nullable String key;
    private KeyShape shape = KeyShape.APPLICATION;
    private int keyCount;
    private long sinceMillis;
    private long lastAskedMillis;
    private boolean parked;

    public void park(String awaited, KeyShape awaitedShape, int count, long nowMillis) {
        poll(awaited, awaitedShape, nowMillis);
        keyCount = count;
        parked = true;
    }

    public void poll(String polled, KeyShape polledShape, long nowMillis) {
        if (!isActive(nowMillis) || !isAbout(polled, polledShape)) {
            sinceMillis = nowMillis;
        }
        key = polled;
        shape = polledShape;
        keyCount = 1;
        lastAskedMillis = nowMillis;
        parked = false;
    }

    /** The client gave up, and may ask again. */
    public void pause(long nowMillis) {
        if (parked) {
            parked = false;
            lastAskedMillis = nowMillis;
        }
    }

    public void clear() {
        key = null;
        parked = false;
    }

    /** A client that turns to another key was not stuck on the last one. */
    public void turnTo(String other, KeyShape otherShape) {
        if (key != null && !parked && !isAbout(other, otherShape)) {
            clear();
        }
    }

    public boolean isActive(long nowMillis) {
        return key != null && (parked || nowMillis - lastAskedMillis <= LONGEST_GAP_MILLIS);
    }

    /**
     * How long the connection is known to have been stuck since {@code fromMillis}, or -1 if it is not waiting. A
     * poller counts only up to its last poll, because that poll may have succeeded.
     */
    public long stuckForMillis(long fromMillis, long nowMillis) {
        return isActive(nowMillis) ? (parked ? nowMillis : lastAskedMillis) - Math.max(sinceMillis, fromMillis) : -1;
    }

    /** Whether it waits for, or polls, one of the run's formation keys. */
    public boolean isOnFormationKey(Run run, long nowMillis) {
        return isActive(nowMillis) && shape.isFormation() && shape.prefix().equals(run.prefix());
    }

    /** As {@link #isOnFormationKey}, leaving out a poller whose next poll may well succeed. */
    boolean isStuckForming(Run run, long nowMillis) {
        return isOnFormationKey(run, nowMillis)
                && (parked || stuckForMillis(run.exchanges().progressAtMillis(), nowMillis) > POLL_SLACK_MILLIS);
    }

    public boolean isParked() {
        return parked;
    }

    @Nullable
    public String key() {
        return key;
    }

    public KeyShape shape() {
        return shape;
    }

    public int keyCount() {
        return keyCount;
    }

    public long sinceMillis() {
        return sinceMillis;
    }

    /** Whether a poll is known so recently that the next one need not be noted. */
    public boolean hasLatelySeen(String polled, KeyShape polledShape, long nowMillis) {
        return isAbout(polled, polledShape) && nowMillis - lastAskedMillis < LONGEST_GAP_MILLIS / 2;
    }

    public boolean isAbout(String other, KeyShape otherShape) {
        if (key == null) {
            return false;
        }
        // An init barrier alternates between its counter and the key that says it is passed.
        if (shape.isBarrier() && otherShape.isBarrier()) {
            return key.startsWith(other) || other.startsWith(key);
        }
        return key.equals(other);
    }

    void writeTo(StateWriter out) {
        shape.writeTo(out);
        out.optional(key, out::text)
                .number(keyCount)
                .number(sinceMillis)
                .number(lastAskedMillis)
                .flag(parked);
    }

    void readFrom(StateReader in) {
        shape = KeyShape.read(in);
        key = in.optional(in::text);
        keyCount = in.integer();
        sinceMillis = in.number();
        lastAskedMillis = in.number();
        parked = in.flag();
    }
}
