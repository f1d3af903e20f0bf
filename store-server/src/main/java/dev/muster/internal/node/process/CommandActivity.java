package dev.muster.internal.node.process;

import dev.muster.internal.net.transport.Clock;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Measures which of the command's processes do anything, from /proc. One thread at a time may use it. */
public final class CommandActivity {
    /** A tick is 10 ms, so this is 2% of a core. The hook and torchrun's polling stay below it. */
    private static final double FREE_TICKS_PER_MILLI = 0.002;
    /** Ticks are coarse, so a process counts as working only once it is this far over. */
    private static final double MOST_SPARE_TICKS = 8;
    /** A download uses little of a processor. */
    private static final double BYTES_PER_TICK = 64 * 1024;

    /**
     * What one look has shown.
     *
     * @param stillMillis for how long every process has done nothing
     * @param working those that have worked since the last look, or have a descendant that has
     */
    public record Reading(long stillMillis, Set<Long> working) {
        public static final Reading NONE = new Reading(0, Set.of());
    }

    /** A main thread that writes anything is getting on, while another may only be a logger's heartbeat. */
    private record Use(double ticks, double excess, long bytesOfMainThread) {}

    private final Children children;
    private Map<String, Use> byProcess = Map.of();
    private long lookedAtMillis = Clock.steadyMillis();
    private long movedAtMillis = lookedAtMillis;

    CommandActivity(Children children) {
        this.children = children;
    }

    /** It is given the pids that are known to wait for their peers, however busy they look. */
    public Reading measure(Set<Long> waiting) {
        long now = Clock.steadyMillis();
        Map<Long, Proc> live = children.ofCommand().stream()
                .filter(process -> !process.dead())
                .collect(Collectors.toMap(Proc::pid, process -> process, (one, same) -> one));
        Set<Long> working = new HashSet<>();
        Map<String, Use> fresh = new HashMap<>();
        for (Proc process : live.values()) {
            double ticks = process.cpuTicks()
                    + (bytes(process, "io", "wchar:") + bytes(process, "io", "read_bytes:")) / BYTES_PER_TICK;
            long written = bytes(process, "task/" + process.pid() + "/io", "wchar:");
            Use before = byProcess.get(process.identity());
            double excess = before == null
                    ? 0
                    : Math.max(0, before.excess + ticks - before.ticks - FREE_TICKS_PER_MILLI * (now - lookedAtMillis));
            // A script that runs one short program after another is at work too.
            boolean works = before == null
                    ? !byProcess.isEmpty()
                    : excess > MOST_SPARE_TICKS || written > before.bytesOfMainThread;
            if (works && !waiting.contains(process.pid())) {
                addWithAncestors(process, live, working);
            }
            fresh.put(process.identity(), new Use(ticks, works ? 0 : excess, written));
        }
        if (!working.isEmpty() || fresh.size() != byProcess.size() || !isAJob(live)) {
            movedAtMillis = now;
        }
        byProcess = fresh;
        lookedAtMillis = now;
        return new Reading(now - movedAtMillis, working);
    }

    /** For a time in which it was not looked at, because it was known to be at work. */
    public Reading skip() {
        byProcess = Map.of();
        return Reading.NONE;
    }

    /** A script may wait in another program before its job begins, with a Python such as TensorBoard in the background. */
    private static boolean isAJob(Map<Long, Proc> live) {
        List<Proc> pythons =
                live.values().stream().filter(ProcessTraits::isPython).toList();
        Set<Long> aroundPythons = new HashSet<>();
        pythons.forEach(python -> addWithAncestors(python, live, aroundPythons));
        return !pythons.isEmpty()
                && (aroundPythons.size() == live.size() || pythons.stream().anyMatch(ProcessTraits::hasLoadedTorch));
    }

    private static void addWithAncestors(Proc process, Map<Long, Proc> live, Set<Long> pids) {
        Proc next = process;
        while (next != null && pids.add(next.pid())) {
            next = live.get(next.parent());
        }
    }

    private static long bytes(Proc process, String file, String label) {
        String count = Proc.value(process.pid(), file, label);
        return count.isEmpty() ? 0 : Long.parseLong(count);
    }
}
