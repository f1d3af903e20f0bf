package dev.muster.internal.runs;

import dev.muster.internal.runs.StoreView.Connection;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A {@link StoreView} taken a few connections at a time, so that a big store can serve its clients in between. Each
 * connection is shown once, as it was at its turn. Those that come meanwhile are left out. Only the store's thread may
 * touch it.
 */
public final class Census {
    /** Makes the snapshot, once every connection has had its turn. */
    interface Conclusion {
        StoreView of(Map<Run, List<Connection>> members, List<Connection> others);
    }

    private final Snapshots snapshots;
    private final Conclusion conclusion;
    private final List<Session> roll;
    private final Map<Run, List<Connection>> members = new HashMap<>();
    private final List<Connection> others = new ArrayList<>();
    private int next;

    Census(Snapshots snapshots, Collection<Session> sessions, Conclusion conclusion) {
        this.snapshots = snapshots;
        this.conclusion = conclusion;
        this.roll = new ArrayList<>(sessions);
    }

    /** Looks at up to so many more connections. Returns the snapshot after the last, and null until then. */
    public @Nullable StoreView advance(int most) {
        for (int end = next + Math.min(most, roll.size() - next); next < end; next++) {
            Session session = roll.get(next);
            if (!session.closed) {
                count(session);
            }
        }
        return next < roll.size() ? null : conclusion.of(members, others);
    }

    private void count(Session session) {
        if (!session.isInNumberedRun()) {
            others.add(snapshots.ofOutsider(session));
            return;
        }
        for (Member seat : session.seats()) {
            if (seat.run.isNumbered()) {
                members.computeIfAbsent(seat.run, run -> new ArrayList<>()).add(snapshots.ofMember(seat, session));
            }
        }
    }
}
