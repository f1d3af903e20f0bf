package dev.muster.internal.web.monitor;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One job's last hour: its pace, when it was stuck, and when it was started again. It has no clock of its own. */
public final class PaceHistory {
    public static final long STEP_MILLIS = 15_000;
    static final long KEPT_MILLIS = 3_600_000;
    private static final int MOST_STEPS = (int) (KEPT_MILLIS / STEP_MILLIS);
    private static final int MOST_MARKS = 64;

    public record Stall(long fromMillis, long untilMillis) {}

    /**
     * Its components are fields of the API.
     *
     * @param collectivesPerSecond one for each step since {@code fromMillis}, and null where the pace was not known
     * @param restartsAtMillis when a run opened after one had failed
     */
    public record Plot(
            String name,
            long fromMillis,
            List<@Nullable Float> collectivesPerSecond,
            List<Stall> stalls,
            List<Long> restartsAtMillis) {}

    /** By the step's number, counted from 1970, modulo the length. */
    private final float[] rates = new float[MOST_STEPS];

    private final long firstStep;
    private long lastStep;
    private final ArrayDeque<Stall> stalls = new ArrayDeque<>();
    private final ArrayDeque<Long> restarts = new ArrayDeque<>();

    PaceHistory(long nowMillis) {
        Arrays.fill(rates, Float.NaN);
        firstStep = lastStep = nowMillis / STEP_MILLIS;
    }

    /** @param rate NaN if it is not known */
    void note(double rate, long nowMillis) {
        long step = Math.max(lastStep, nowMillis / STEP_MILLIS);
        for (long skipped = Math.max(lastStep + 1, step - MOST_STEPS); skipped <= step; skipped++) {
            rates[slotOf(skipped)] = Float.NaN;
        }
        lastStep = step;
        if (!Double.isNaN(rate)) {
            rates[slotOf(step)] = (float) rate;
        }
    }

    void noteStall(long sinceMillis, long nowMillis) {
        long fromMillis = sinceMillis;
        while (!stalls.isEmpty() && stalls.getLast().untilMillis >= fromMillis) {
            fromMillis = Math.min(fromMillis, stalls.removeLast().fromMillis);
        }
        keep(new Stall(fromMillis, nowMillis), stalls);
    }

    /** It may be told of a restart again and again. */
    void noteRestart(long atMillis) {
        if (restarts.isEmpty() || atMillis > restarts.getLast()) {
            keep(atMillis, restarts);
        }
    }

    long lastNotedMillis() {
        return lastStep * STEP_MILLIS;
    }

    Plot plot(String name, long nowMillis) {
        long from = Math.max(firstStep, Math.max(lastStep, nowMillis / STEP_MILLIS) - MOST_STEPS + 1);
        List<@Nullable Float> known = new ArrayList<>();
        for (long step = from; step <= lastStep; step++) {
            float rate = rates[slotOf(step)];
            known.add(Float.isNaN(rate) ? null : rate);
        }
        long fromMillis = from * STEP_MILLIS;
        return new Plot(
                name,
                fromMillis,
                known,
                stalls.stream().filter(stall -> stall.untilMillis >= fromMillis).toList(),
                restarts.stream().filter(atMillis -> atMillis >= fromMillis).toList());
    }

    private static int slotOf(long step) {
        return Math.floorMod(step, MOST_STEPS);
    }

    private static <T> void keep(T mark, ArrayDeque<T> marks) {
        marks.add(mark);
        if (marks.size() > MOST_MARKS) {
            marks.remove();
        }
    }
}
