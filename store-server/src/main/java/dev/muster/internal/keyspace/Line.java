package dev.muster.internal.keyspace;

import org.jspecify.annotations.Nullable;

/** Waiters in order. The links live in the waiters, so that leaving takes constant time and joining allocates nothing. */
final class Line {
    private @Nullable Waiter first;
    private @Nullable Waiter last;

    @Nullable
    Waiter first() {
        return first;
    }

    void addLast(Waiter waiter) {
        link(last, waiter, null);
    }

    void addFirst(Waiter waiter) {
        link(null, waiter, first);
    }

    void remove(Waiter waiter) {
        join(waiter.ahead, waiter.behind);
        waiter.ahead = null;
        waiter.behind = null;
    }

    private void link(@Nullable Waiter ahead, Waiter waiter, @Nullable Waiter behind) {
        join(ahead, waiter);
        join(waiter, behind);
    }

    private void join(@Nullable Waiter ahead, @Nullable Waiter behind) {
        if (ahead == null) {
            first = behind;
        } else {
            ahead.behind = behind;
        }
        if (behind == null) {
            last = ahead;
        } else {
            behind.ahead = ahead;
        }
    }
}
