package dev.muster.internal.runs;

import java.util.ArrayDeque;

/**
 * Work that one event causes for other connections. The store does it once that event is over, so that no rule runs in
 * the middle of another.
 */
final class Backlog {
    final ArrayDeque<Session> toRewait = new ArrayDeque<>();
    final ArrayDeque<Session> toFence = new ArrayDeque<>();

    /** Takes the connection's WAIT, if it has one, out of line, to be placed afresh. */
    void rewait(Session session) {
        if (session.awaited != null) {
            session.waiter.cancel();
            toRewait.add(session);
        }
    }

    void fence(Session session) {
        if (!session.closed) {
            session.closed = true;
            toFence.add(session);
        }
    }
}
