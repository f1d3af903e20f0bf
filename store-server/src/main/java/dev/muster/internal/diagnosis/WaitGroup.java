package dev.muster.internal.diagnosis;

import dev.muster.internal.runs.Snapshot.Connection;
import dev.muster.internal.runs.Snapshot.Wait;
import dev.muster.internal.runs.Snapshot.WaitKind;
import dev.muster.internal.runs.Worker;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Connections that wait for one thing: the same key, or keys that differ only in their numbers. */
public final class WaitGroup {
    private static final int MOST_SHAPE_CHARS = 256;

    private record Subject(WaitKind kind, @Nullable String group, String shape) {}

    private final String shape;
    private final List<Worker> workers = new ArrayList<>();
    private final Set<String> keys = new HashSet<>();
    private final Set<Integer> awaitedRanks = new HashSet<>();
    private Wait oldest;

    private WaitGroup(String shape, Wait first) {
        this.shape = shape;
        this.oldest = first;
    }

    /** The groups of those connections that wait, oldest first. */
    public static List<WaitGroup> of(List<Connection> connections) {
        Map<Subject, WaitGroup> groups = new LinkedHashMap<>();
        String lastKey = "";
        String shape = "";
        for (Connection connection : connections) {
            Wait wait = connection.waiting();
            if (wait == null) {
                continue;
            }
            if (!wait.key().equals(lastKey)) {
                lastKey = wait.key();
                shape = shapeOf(lastKey);
            }
            groups.computeIfAbsent(
                            new Subject(wait.kind(), wait.group(), shape),
                            subject -> new WaitGroup(subject.shape(), wait))
                    .add(connection.worker(), wait);
        }
        return groups.values().stream()
                .sorted(Comparator.comparingLong(group -> group.oldest.sinceMillis()))
                .toList();
    }

    private static String shapeOf(String key) {
        StringBuilder shape = new StringBuilder();
        boolean inNumber = false;
        for (int i = 0; i < key.length() && shape.length() < MOST_SHAPE_CHARS; i++) {
            char c = key.charAt(i);
            boolean digit = c >= '0' && c <= '9';
            if (!digit || !inNumber) {
                shape.append(digit ? '#' : c);
            }
            inNumber = digit;
        }
        return shape.toString();
    }

    private void add(Worker worker, Wait wait) {
        workers.add(worker);
        keys.add(wait.key());
        if (wait.awaitedRank() != null) {
            awaitedRanks.add(wait.awaitedRank());
        }
        if (wait.sinceMillis() < oldest.sinceMillis()) {
            oldest = wait;
        }
    }

    public Wait oldest() {
        return oldest;
    }

    public List<Worker> workers() {
        return workers;
    }

    public int distinctKeys() {
        return keys.size();
    }

    public Ranks awaitedRanks() {
        IntStream ranks = awaitedRanks.stream().mapToInt(Integer::intValue);
        return Ranks.of(ranks);
    }

    String topic() {
        return oldest.kind() + " " + shape;
    }
}
