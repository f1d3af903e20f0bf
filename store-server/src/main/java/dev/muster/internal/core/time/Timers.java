package dev.muster.internal.core.time;

import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** The present time, and what is due later. A timer is plain data: its owner acts when it is handed the key. */
public final class Timers {
    public static final long NEVER = Long.MAX_VALUE;

    public enum Purpose {
        /** A queue's item is no longer kept for the connection. */
        QUEUE_CLAIM,
        /** The connection's wait is no longer held as a likely re-init. */
        REINIT_HOLD,
        /** See whether the run has formed, or never can. */
        RUN_REVIEW,
        /** See whether a seat of the run is still empty. */
        REJOIN_GRACE
    }

    /** The id is a connection's or a run's, as the purpose says. */
    public record Key(Purpose purpose, long id) implements Comparable<Key> {
        @Override
        public int compareTo(Key other) {
            return purpose != other.purpose ? purpose.compareTo(other.purpose) : Long.compare(id, other.id);
        }
    }

    private record Timer(long dueMillis, Key key) implements Comparable<Timer> {
        @Override
        public int compareTo(Timer other) {
            return dueMillis != other.dueMillis ? Long.compare(dueMillis, other.dueMillis) : key.compareTo(other.key);
        }
    }

    private final TreeSet<Timer> byDeadline = new TreeSet<>();
    private final Map<Key, Timer> byKey = new TreeMap<>();
    private long nowMillis;
    private long nextDeadlineMillis = NEVER;
    private long heldSinceMillis = NEVER;
    private long releasedAtMillis;
    private int rules = Rules.NEWEST;

    /** The version of the {@link Rules} for timers that are set from now on. It is not saved, as the log has it. */
    public void follow(int newRules) {
        rules = newRules;
    }

    public long nowMillis() {
        return nowMillis;
    }

    public long nextDeadlineMillis() {
        return heldSinceMillis == NEVER ? nextDeadlineMillis : NEVER;
    }

    /**
     * When timers were last released, or zero. Time a wait that began earlier from this moment, so that the hold does
     * not count against it.
     */
    public long releasedAtMillis() {
        return releasedAtMillis;
    }

    /** Time goes on, but no timer fires until {@link #release}. */
    public void hold() {
        heldSinceMillis = Math.min(heldSinceMillis, nowMillis);
    }

    /** Puts off every timer by as long as it was held. */
    public void release() {
        if (heldSinceMillis != NEVER) {
            for (Timer timer : List.copyOf(byDeadline)) {
                cancel(timer.key().purpose(), timer.key().id());
                add(new Timer(nowMillis + timer.dueMillis() - heldSinceMillis, timer.key()));
            }
            heldSinceMillis = NEVER;
            releasedAtMillis = nowMillis;
        }
    }

    /** A timer that is already set for this purpose and id keeps its deadline. */
    public void setIfAbsent(Purpose purpose, long id, long delayMillis) {
        // During a hold it counts from the hold's beginning, or the release would add the time before it was set.
        long fromMillis = rules < Rules.THIRD ? nowMillis : Math.min(nowMillis, heldSinceMillis);
        add(new Timer(fromMillis + delayMillis, new Key(purpose, id)));
    }

    private void add(Timer timer) {
        if (byKey.putIfAbsent(timer.key(), timer) == null) {
            byDeadline.add(timer);
            nextDeadlineMillis = Math.min(nextDeadlineMillis, timer.dueMillis());
        }
    }

    public void cancel(Purpose purpose, long id) {
        Timer timer = byKey.remove(new Key(purpose, id));
        if (timer != null) {
            byDeadline.remove(timer);
            nextDeadlineMillis =
                    byDeadline.isEmpty() ? NEVER : byDeadline.first().dueMillis();
        }
    }

    /** Moves time on, but not past the next timer. Returns that timer, or null once the given time is reached. */
    public @Nullable Key advanceTowards(long millis) {
        nowMillis = Math.max(nowMillis, Math.min(millis, nextDeadlineMillis()));
        if (nextDeadlineMillis() > millis) {
            return null;
        }
        Key due = byDeadline.first().key();
        cancel(due.purpose(), due.id());
        return due;
    }

    public void writeTo(StateWriter out) {
        out.number(nowMillis).number(heldSinceMillis).number(releasedAtMillis);
        out.each(
                byDeadline,
                timer -> out.text(timer.key().purpose().name())
                        .number(timer.key().id())
                        .number(timer.dueMillis()));
    }

    public void readFrom(StateReader in) {
        nowMillis = in.number();
        heldSinceMillis = in.number();
        releasedAtMillis = in.number();
        in.each(() -> {
            Key key = new Key(Purpose.valueOf(in.text()), in.number());
            add(new Timer(in.number(), key));
        });
    }
}
