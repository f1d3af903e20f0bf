package dev.muster.internal.node.hook;

import dev.muster.internal.node.watch.Life;
import dev.muster.internal.node.watch.Lives;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/** Waits to learn how processes have ended. A lifeline may close before its process has a status, or before its parent has told. */
final class ExitStatuses {
    private static final long STEP_MILLIS = 10;
    /** For the word of a parent that has reaped the process already. */
    private static final long PARENTS_MILLIS = 100;

    private final Lives lives;
    private final ObjLongConsumer<Runnable> later;
    private final Set<Wait> waits = new LinkedHashSet<>();

    private final class Wait {
        private final Life life;
        private final Consumer<@Nullable String> then;
        private long leftMillis;

        Wait(Life life, long mostMillis, Consumer<@Nullable String> then) {
            this.life = life;
            this.leftMillis = mostMillis;
            this.then = then;
        }

        void poll() {
            leftMillis = (life.end().isOver() ? Math.min(leftMillis, PARENTS_MILLIS) : leftMillis) - STEP_MILLIS;
            if (leftMillis < 0 || lives.howItEnded(life) != null) {
                end();
            } else if (waits.contains(this)) {
                later.accept(this::poll, STEP_MILLIS);
            }
        }

        void end() {
            if (waits.remove(this)) {
                then.accept(lives.howItEnded(life));
            }
        }
    }

    /** @param later runs a task after so many milliseconds */
    ExitStatuses(Lives lives, ObjLongConsumer<Runnable> later) {
        this.lives = lives;
        this.later = later;
    }

    /** Passes on the words for its end: empty for a status of zero, and null if nobody could tell in time. */
    void await(Life life, long mostMillis, Consumer<@Nullable String> then) {
        Wait wait = new Wait(life, mostMillis, then);
        waits.add(wait);
        wait.poll();
    }

    /** A launcher is about to stop its workers, so the ends that have made it do so must be reported first. */
    void hurry() {
        List.copyOf(waits).stream().filter(wait -> wait.life.end().isOver()).forEach(Wait::end);
    }
}
