package dev.muster.internal.node.process;

import dev.muster.internal.net.transport.Clock;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Measures for how long every process of the command has done next to nothing. One thread at a time may use it. */
public final class CommandActivity {
    /** A tick is 10 ms, so this is 2% of a core. The hook and torchrun's polling stay below it. */
    private static final double FREE_TICKS_PER_MILLI = 0.002;
    /** Ticks are coarse, so a process counts as working only once it is this far over. */
    private static final double MOST_SPARE_TICKS = 8;
    /** A download uses little of a processor. */
    private static final double BYTES_PER_TICK = 64 * 1024;

    private record Use(double ticks, double excess) {}

    private final Children children;
    private Map<String, Use> byProcess = Map.of();
    private long lookedAtMillis = Clock.steadyMillis();
    private long movedAtMillis = lookedAtMillis;

    CommandActivity(Children children) {
        this.children = children;
    }

    /**
     * Reads /proc. A command without a Python is never still, as it is not a job yet.
     *
     * @param waiting those that are known to wait for their peers, however busy they look
     */
    public long stillMillis(Set<Long> waiting) {
        long now = Clock.steadyMillis();
        List<Proc> live =
                children.ofCommand().stream().filter(process -> !process.dead()).toList();
        boolean hasMoved = byProcess.isEmpty() || live.stream().noneMatch(ProcessTraits::isPython);
        Map<String, Use> fresh = new HashMap<>();
        for (Proc process : live) {
            Use before = byProcess.getOrDefault(process.identity(), new Use(0, 0));
            double ticks = process.cpuTicks() + bytesMoved(process) / BYTES_PER_TICK;
            double excess =
                    Math.max(0, before.excess + ticks - before.ticks - FREE_TICKS_PER_MILLI * (now - lookedAtMillis));
            boolean works = excess > MOST_SPARE_TICKS;
            // A script that runs one short program after another is at work too.
            boolean isNew = !byProcess.containsKey(process.identity());
            hasMoved |= isNew || (works && !waiting.contains(process.pid()));
            fresh.put(process.identity(), new Use(ticks, works ? 0 : excess));
        }
        hasMoved |= fresh.size() != byProcess.size();
        byProcess = fresh;
        lookedAtMillis = now;
        movedAtMillis = hasMoved ? now : movedAtMillis;
        return now - movedAtMillis;
    }

    /** For a time in which it was not looked at, because it was known to be at work. */
    public void reset() {
        byProcess = Map.of();
    }

    private static long bytesMoved(Proc process) {
        return Stream.of("wchar:", "read_bytes:")
                .map(label -> Proc.value(process.pid(), "io", label))
                .mapToLong(count -> count.isEmpty() ? 0 : Long.parseLong(count))
                .sum();
    }
}
