package dev.muster.internal.core.store.simulation;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The truth about one life of a process group, kept apart from what the store infers. */
final class Group {
    final String token;
    final int size;

    private final Map<Wire.Connection, Boolean> cameInTime = new HashMap<>();
    private final Set<Wire.Connection> exchanged = new HashSet<>();
    private final Map<String, Wire.Connection> writers = new HashMap<>();
    private final Set<Integer> formed = new HashSet<>();
    private final Map<String, List<Runnable>> meetings = new HashMap<>();
    private boolean visiblyOver;

    Group(String token, int size) {
        this.token = token;
        this.size = size;
    }

    void written(String key, Wire.Connection writer) {
        usedBy(writer);
        writers.put(key, writer);
    }

    void awaited(String key, Wire.Connection reader) {
        usedBy(reader);
        reader.onAnswer = () -> Collections.addAll(exchanged, reader, writers.get(key));
    }

    void arrived(Wire.Connection connection) {
        usedBy(connection);
        exchanged.add(connection);
    }

    void formedAt(int rank) {
        formed.add(rank);
    }

    boolean isWhole() {
        return formed.size() == size;
    }

    /** A later group has begun, in a way that the wire showed. */
    void superseded() {
        visiblyOver = true;
    }

    /** A collective: it does not pass through the store, and ends when every rank is in it. */
    void meet(String name, Runnable then) {
        List<Runnable> arrived = meetings.computeIfAbsent(name, unused -> new ArrayList<>());
        arrived.add(then);
        if (arrived.size() == size) {
            arrived.forEach(Runnable::run);
        }
    }

    /** Whether the wire tells a new job of this size from what is left of this group. docs/internals/runs.md lists the cases. */
    boolean canBeToldFrom(int newSize, Plan plan) {
        boolean anyLeft = false;
        for (Map.Entry<Wire.Connection, Boolean> member : cameInTime.entrySet()) {
            if (!member.getKey().gone && !member.getValue()) {
                return false;
            }
            anyLeft |= !member.getKey().gone;
        }
        return !anyLeft
                || visiblyOver
                || (isWhole() && plan.restartShowsWhileConnected() && (plan.nccl() || newSize <= size));
    }

    private void usedBy(Wire.Connection connection) {
        if (cameInTime.putIfAbsent(connection, !visiblyOver) == null) {
            connection.whenGone(() -> visiblyOver |= exchanged.contains(connection));
        }
    }
}
