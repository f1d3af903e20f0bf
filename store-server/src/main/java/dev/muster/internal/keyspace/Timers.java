package dev.muster.internal.keyspace;

import java.util.TreeSet;

/** A store's time. It moves only when the store's owner says so. */
public final class Timers {
    public static final long NEVER = Long.MAX_VALUE;

    private final TreeSet<Timer> pending = new TreeSet<>();
    private long nowMillis;
    private long nextDeadlineMillis = NEVER;
    private long scheduled;

    public Timers(long nowMillis) {
        this.nowMillis = nowMillis;
    }

    public long nowMillis() {
        return nowMillis;
    }

    public long nextDeadlineMillis() {
        return nextDeadlineMillis;
    }

    public Timer after(long delayMillis, Runnable action) {
        Timer timer = new Timer(nowMillis + delayMillis, scheduled++, action);
        pending.add(timer);
        refreshDeadline();
        return timer;
    }

    /** Runs what is due, each action at its own deadline. */
    public void advanceTo(long millis) {
        while (nextDeadlineMillis <= millis) {
            Timer due = pending.first();
            due.cancel();
            nowMillis = Math.max(nowMillis, due.deadlineMillis);
            due.action.run();
        }
        nowMillis = Math.max(nowMillis, millis);
    }

    private void refreshDeadline() {
        nextDeadlineMillis = pending.isEmpty() ? NEVER : pending.first().deadlineMillis;
    }

    public final class Timer implements Comparable<Timer> {
        private final long deadlineMillis;
        private final long order;
        private final Runnable action;

        private Timer(long deadlineMillis, long order, Runnable action) {
            this.deadlineMillis = deadlineMillis;
            this.order = order;
            this.action = action;
        }

        public void cancel() {
            pending.remove(this);
            refreshDeadline();
        }

        @Override
        public int compareTo(Timer other) {
            int byDeadline = Long.compare(deadlineMillis, other.deadlineMillis);
            return byDeadline != 0 ? byDeadline : Long.compare(order, other.order);
        }
    }
}
