package dev.muster.internal.explain.positions;

import dev.muster.internal.core.runs.Worker;
import org.jspecify.annotations.Nullable;

/**
 * A process of a job that is in no process group.
 *
 * @param host empty on the link, whose agent has named it already
 * @param position of no run. Its rank is the one that the process was given or last had, or negative.
 */
public record Outsider(String host, int pid, Phase phase, Position position) {
    public enum Phase {
        /** It has not reached its init. */
        STARTING,
        /** It has left its group. */
        FINISHING,
        LAUNCHER
    }

    public int rank() {
        return position.rank();
    }

    /** Null while it lives. */
    public Clues.@Nullable Fate fate() {
        return position.clues().fate();
    }

    public Worker worker() {
        return new Worker("127.0.0.1", 0, pid, rank() < 0 ? null : rank(), host);
    }

    public Outsider on(String itsHost) {
        return new Outsider(itsHost, pid, phase, position);
    }

    public Outsider in(Position.Detail detail) {
        return new Outsider(host, pid, phase, position.in(detail));
    }
}
