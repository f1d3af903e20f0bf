package dev.muster.internal.node.process;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Judges whether a process may still become a rank, as after {@code python train.py &}. On its way to an init a Python
 * is busy, and soon loads PyTorch. A wrong "no" costs little: the rank then runs on PyTorch's own store.
 */
final class LateStarters {
    /** For a shell, nohup or env to start the Python, and between two steps of a Python's start. */
    private static final Duration LULL = Duration.ofMillis(500);

    /** For this long, any sign of work in a Python counts. */
    private static final Duration AT_FIRST = Duration.ofSeconds(3);

    // Processor time, in ticks of 10 ms, as a crowded node or a slow disk stretches the time by the clock.
    private static final long TICKS_TO_LOAD_TORCH = 100;
    private static final long TICKS_TO_REACH_INIT = 1500;

    private final Consumer<List<Proc>> onLongWait;
    private final long beganNanos = System.nanoTime();
    private long lastSignNanos = beganNanos;
    private Map<String, Long> cpuTicks = Map.of();
    private boolean hasTold;

    LateStarters(Consumer<List<Proc>> onLongWait) {
        this.onLongWait = onLongWait;
    }

    /** Call it again and again, while no rank or launcher lives. */
    boolean mayComeFrom(List<Proc> processes) {
        long now = System.nanoTime();
        boolean isEarly = now - beganNanos < AT_FIRST.toNanos();
        List<Proc> starting = processes.stream()
                .filter(process ->
                        ProcessTraits.isPython(process) && (isEarly ? hasWorked(process) : isStarting(process)))
                .toList();
        cpuTicks = processes.stream().collect(Collectors.toMap(Proc::identity, Proc::cpuTicks));
        if (!starting.isEmpty()) {
            lastSignNanos = now;
            if (!isEarly && !hasTold) {
                hasTold = true;
                onLongWait.accept(starting);
            }
        }
        return !processes.isEmpty()
                && now - lastSignNanos < LULL.toNanos()
                && now - beganNanos < JobProcesses.LONGEST_START.toNanos();
    }

    private static boolean isStarting(Proc python) {
        return python.state() == Proc.State.BUSY
                && (python.cpuTicks() < TICKS_TO_LOAD_TORCH
                        || (python.cpuTicks() < TICKS_TO_REACH_INIT && ProcessTraits.hasLoadedTorch(python)));
    }

    private boolean hasWorked(Proc process) {
        return process.state() == Proc.State.BUSY
                || process.cpuTicks() > cpuTicks.getOrDefault(process.identity(), Long.MAX_VALUE);
    }
}
