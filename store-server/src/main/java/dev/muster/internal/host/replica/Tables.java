package dev.muster.internal.host.replica;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The small facts that members share, as rows of text. A full table forgets its oldest row. Thread-safe. */
public final class Tables {
    /** In place of an expected value. */
    public static final String ANY = "*";

    public enum Table {
        /** A member's id, once it has taken part, and its admin port. */
        MEMBERS(1024),
        /** The address at which a new member may join. */
        INVITATIONS(16),
        LEASES(1 << 17),
        /** The findings so far of a run that is not yet in the history. */
        NOTES(1024);

        private final int mostRows;

        Table(int mostRows) {
            this.mostRows = mostRows;
        }
    }

    private final Map<Table, Map<String, String>> tables = new EnumMap<>(Table.class);

    public synchronized @Nullable String get(Table table, String key) {
        return rowsOf(table).get(key);
    }

    public synchronized Map<String, String> all(Table table) {
        return new LinkedHashMap<>(rowsOf(table));
    }

    synchronized void apply(Step.Put put) {
        Map<String, String> rows = rowsOf(put.table());
        if (ANY.equals(put.expected()) || Objects.equals(put.expected(), rows.get(put.key()))) {
            rows.compute(put.key(), (key, old) -> put.value());
        }
    }

    synchronized void writeTo(StateWriter out) {
        out.each(
                List.of(Table.values()),
                table -> out.text(table.name())
                        .each(
                                rowsOf(table).entrySet(),
                                row -> out.unicode(row.getKey()).unicode(row.getValue())));
    }

    synchronized void readFrom(StateReader in) {
        tables.clear();
        in.each(() -> {
            Map<String, String> rows = rowsOf(Table.valueOf(in.text()));
            in.each(() -> rows.put(in.unicode(), in.unicode()));
        });
    }

    private Map<String, String> rowsOf(Table table) {
        return tables.computeIfAbsent(table, unused -> Recent.map(table.mostRows));
    }
}
