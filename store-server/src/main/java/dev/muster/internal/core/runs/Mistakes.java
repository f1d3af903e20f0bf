package dev.muster.internal.core.runs;

import dev.muster.internal.core.runs.Mistake.ClosedRendezvous;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.ArrayDeque;
import java.util.List;

/** A store's latest mistakes. Whether each still matters is for the diagnosis to say. */
public final class Mistakes {
    private static final int MOST = 32;

    private final ArrayDeque<Mistake> latest = new ArrayDeque<>();

    /** Oldest first. */
    public List<Mistake> all() {
        return List.copyOf(latest);
    }

    public void add(Mistake mistake) {
        if (latest.size() == MOST) {
            latest.remove();
        }
        latest.add(mistake);
    }

    /** Forgets that a rendezvous was closed, because a new launch has begun with the same id. */
    public void forgetClosing(String id) {
        latest.removeIf(mistake ->
                mistake instanceof ClosedRendezvous closed && closed.id().equals(ClosedRendezvous.shortened(id)));
    }

    public void clear() {
        latest.clear();
    }

    public void writeTo(StateWriter out) {
        out.each(latest, mistake -> mistake.writeTo(out));
    }

    public void readFrom(StateReader in) {
        in.each(() -> latest.add(Mistake.read(in)));
    }
}
