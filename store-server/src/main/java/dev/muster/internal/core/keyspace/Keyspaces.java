package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.LinkedHashMap;
import java.util.Map;

/** A store's keyspaces, by id. Each lives until its last holder releases it. */
public final class Keyspaces {
    private final Budget budget;
    private final Runnable recall;
    private final Map<Long, Keyspace> byId = new LinkedHashMap<>();
    private long lastId;

    /** The task is run whenever a key that was lent changes. */
    public Keyspaces(Budget budget, Runnable recall) {
        this.recall = recall;
        this.budget = budget;
    }

    /** The caller is its first holder. */
    public Keyspace create() {
        Keyspace space = new Keyspace(++lastId, budget, recall);
        byId.put(space.id(), space);
        return space;
    }

    public Keyspace retain(Keyspace space) {
        space.addHolder();
        return space;
    }

    public void release(Keyspace space) {
        if (space.removeHolder()) {
            byId.remove(space.id());
        }
    }

    /** A keyspace that has been released reads as empty. */
    public Keyspace get(long id) {
        Keyspace space = byId.get(id);
        return space != null ? space : new Keyspace(id, budget, recall);
    }

    public long valueCount() {
        return byId.values().stream().mapToLong(Keyspace::valueCount).sum();
    }

    public void writeTo(StateWriter out) {
        out.number(lastId).each(byId.values(), space -> space.writeTo(out));
    }

    public void readFrom(StateReader in) {
        lastId = in.number();
        byId.clear();
        in.list(() -> new Keyspace(in, budget, recall)).forEach(space -> byId.put(space.id(), space));
    }
}
