package dev.muster.internal.process;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Judges whether a process may still become a rank, as after {@code python train.py &}. On its way to an init a Python
 * is busy, and soon loads PyTorch. A wrong "no" costs little: the rank then runs on PyTorch's own store.
 */
final class Latecomers {
    /** For a shell, nohup or env to start the Python, and between two steps of a Python's start. */
    private static final Duration LULL = Duration.ofMillis(500);

    private static final Duration TO_LOAD_TORCH = Duration.ofSeconds(3);

    private final Consumer<List<Proc>> onLongWait;
    private final long beganNanos = System.nanoTime();
    private long lastSignNanos = beganNanos;
    private Map<String, Long> cpuTicks = Map.of();
    private boolean hasTold;

    Latecomers(Consumer<List<Proc>> onLongWait) {
        this.onLongWait = onLongWait;
    }

    /** Call it again and again, while no rank or launcher lives. */
    boolean mayComeFrom(List<Proc> processes) {
        long now = System.nanoTime();
        boolean isEarly = now - beganNanos < TO_LOAD_TORCH.toNanos();
        List<Proc> starting = processes.stream()
                .filter(process -> isBusy(process) && Traits.isPython(process))
                .filter(python -> isEarly || Traits.hasLoadedTorch(python))
                .toList();
        cpuTicks = processes.stream().collect(Collectors.toMap(Proc::identity, Proc::cpuTicks));
        if (!starting.isEmpty()) {
            lastSignNanos = now;
            if (!isEarly && !hasTold) {
                hasTold = true;
                onLongWait.accept(starting);
            }
        }
        return !processes.isEmpty() && now - lastSignNanos < LULL.toNanos() && now - beganNanos < Job.LONGEST_START.toNanos();
    }

    private boolean isBusy(Proc process) {
        return process.state() == Proc.State.BUSY
                || process.cpuTicks() > cpuTicks.getOrDefault(process.identity(), Long.MAX_VALUE);
    }
}
