package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Wait;
import dev.muster.internal.core.store.StoreView.WaitKind;
import dev.muster.internal.core.text.Text;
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

    private final Subject subject;
    private final List<Worker> workers = new ArrayList<>();
    private final Map<String, List<Worker>> byKey = new LinkedHashMap<>();
    private final Set<Integer> awaitedRanks = new HashSet<>();
    private Wait oldest;

    private WaitGroup(Subject subject, Wait first) {
        this.subject = subject;
        this.oldest = first;
    }

    /** The groups of those connections that wait, oldest first. */
    public static List<WaitGroup> of(List<Connection> connections) {
        return of(connections, false);
    }

    /** As {@link #of}, but while rank 0 counts its workers, all who wait to form its group wait for that count. */
    static List<WaitGroup> byCause(List<Connection> connections) {
        boolean counting = connections.stream()
                .map(Connection::waiting)
                .anyMatch(wait -> wait != null && wait.kind() == WaitKind.WORKER_COUNT);
        return of(connections, counting);
    }

    private static List<WaitGroup> of(List<Connection> connections, boolean counting) {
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
            Subject subject = counting && wait.group() == null && wait.kind() != WaitKind.OTHER
                    ? new Subject(WaitKind.WORKER_COUNT, null, "")
                    : new Subject(wait.kind(), wait.group(), hasSeveralKeys(wait.kind()) ? "" : shape);
            groups.computeIfAbsent(subject, key -> new WaitGroup(key, wait)).add(connection.worker(), wait);
        }
        return groups.values().stream()
                .sorted(Comparator.comparingLong(group -> group.oldest.sinceMillis()))
                .toList();
    }

    /** Old gloo ranks publish two keys, and an init barrier has a counter and a key that says it is passed. */
    private static boolean hasSeveralKeys(WaitKind kind) {
        return kind == WaitKind.GLOO_ADDRESS || kind == WaitKind.INIT_BARRIER;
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
        byKey.computeIfAbsent(wait.key(), unused -> new ArrayList<>(1)).add(worker);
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
        return byKey.size();
    }

    Map<String, List<Worker>> byKey() {
        return byKey;
    }

    public Ranks awaitedRanks() {
        IntStream ranks = awaitedRanks.stream().mapToInt(Integer::intValue);
        return Ranks.of(ranks);
    }

    WaitKind kind() {
        return subject.kind();
    }

    /** The subgroup's name, printable; null for the default group and for keys of no group. */
    @Nullable
    String subgroup() {
        String name = subject.group();
        return name == null ? null : Text.key(name);
    }

    String topic() {
        return subject.toString();
    }
}
