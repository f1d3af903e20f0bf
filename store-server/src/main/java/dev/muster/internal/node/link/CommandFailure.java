package dev.muster.internal.node.link;

import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.net.link.Frame;
import org.jspecify.annotations.Nullable;

/**
 * A command that has ended without success, as its own agent sees it.
 *
 * @param wasStopped whether a signal had told it to end
 * @param first the process whose failure most likely led to that
 * @param verdict null if it was stopped with nothing wrong. It counts only if the command's last run has none.
 */
public record CommandFailure(
        int status,
        boolean wasStopped,
        @Nullable Outsider first,
        @Nullable Verdict verdict) {
    /** Whether its first error is one that PyTorch raises for a peer that has gone. */
    public boolean hasOnlyLostAPeer() {
        Clues.Fate fate = first == null ? null : first.fate();
        return fate != null && ErrorTexts.isVictims(fate.error()) && !ErrorTexts.isTimeout(fate.error());
    }

    /** Under nohup, a closed terminal stops the command though the agent gets no signal. */
    boolean wasInterrupted() {
        return wasStopped || (verdict != null && verdict.cause().hasLostItsTerminal());
    }

    Frame.CommandFailed toFrame(boolean hadRanks, boolean wasRestarted) {
        Clues.Fate fate = first == null ? null : first.fate();
        return new Frame.CommandFailed(
                status,
                hadRanks,
                first == null ? 0 : first.pid(),
                fate == null ? "" : fate.error(),
                wasStopped,
                wasRestarted);
    }
}
