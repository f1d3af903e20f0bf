package dev.muster.it.cluster;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Notes when each fault took place, to find out from the history how long clients waited. */
final class Pauses {
    private record Span(long from, long to) {}

    private final Map<String, List<Span>> faults = new LinkedHashMap<>();

    /** The action causes the fault, and returns once clients are answered again. */
    void during(String fault, Runnable action) {
        long from = System.nanoTime();
        action.run();
        faults.computeIfAbsent(fault, unused -> new ArrayList<>()).add(new Span(from, System.nanoTime()));
    }

    /** The longest call during each fault of this kind, in the faults' order. */
    List<Duration> of(String fault, History history) {
        return faults.get(fault).stream()
                .map(span -> history.longestCall(span.from, span.to))
                .toList();
    }

    void print(History history) {
        for (String fault : faults.keySet()) {
            List<Long> millis =
                    of(fault, history).stream().map(Duration::toMillis).sorted().toList();
            System.out.printf(
                    "Pause after %s: median %d ms, worst %d ms, of %d%n",
                    fault, millis.get(millis.size() / 2), millis.get(millis.size() - 1), millis.size());
        }
    }
}
