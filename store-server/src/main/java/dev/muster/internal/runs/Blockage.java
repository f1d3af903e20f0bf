package dev.muster.internal.runs;

import org.jspecify.annotations.Nullable;

/** What one connection is stuck on. A wait that timed out and was renewed, and polls of one key, are one blockage. */
final class Blockage {
    /** PyTorch polls every 10 ms and renews a wait at once. Anything slower has moved on. */
    static final long LONGEST_GAP_MILLIS = 1000;

    private @Nullable String key;
    private KeyShape shape = KeyShape.APPLICATION;
    private int keyCount;
    private long sinceMillis;
    private long lastAskedMillis;
    private boolean parked;

    void park(String awaited, KeyShape awaitedShape, int count, long nowMillis) {
        poll(awaited, awaitedShape, nowMillis);
        keyCount = count;
        parked = true;
    }

    void poll(String polled, KeyShape polledShape, long nowMillis) {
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
    void pause(long nowMillis) {
        if (parked) {
            parked = false;
            lastAskedMillis = nowMillis;
        }
    }

    void clear() {
        key = null;
        parked = false;
    }

    /** A client that turns to another key was not stuck on the last one. */
    void turnTo(String other, KeyShape otherShape) {
        if (key != null && !parked && !isAbout(other, otherShape)) {
            clear();
        }
    }

    boolean isActive(long nowMillis) {
        return key != null && (parked || nowMillis - lastAskedMillis <= LONGEST_GAP_MILLIS);
    }

    /** How long after {@code fromMillis} it was still stuck. A poller's last answer may have been the one it wanted. */
    long stuckForMillis(long fromMillis, long nowMillis) {
        return isActive(nowMillis) ? (parked ? nowMillis : lastAskedMillis) - Math.max(sinceMillis, fromMillis) : -1;
    }

    boolean isParked() {
        return parked;
    }

    @Nullable
    String key() {
        return key;
    }

    KeyShape shape() {
        return shape;
    }

    int keyCount() {
        return keyCount;
    }

    long sinceMillis() {
        return sinceMillis;
    }

    private boolean isAbout(String other, KeyShape otherShape) {
        if (key == null) {
            return false;
        }
        // An init barrier alternates between its counter and the key that says it is passed.
        if (shape.isBarrier() && otherShape.isBarrier()) {
            return key.startsWith(other) || other.startsWith(key);
        }
        return key.equals(other);
    }
}
