package dev.muster.internal.node.watch;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Follows one process from sample to sample. It has no clock of its own. */
final class PositionTracker {
    /** A longer gap between samples is not the rank's: its whole node may have been suspended. */
    private static final long LONGEST_GAP_MILLIS = 2000;

    private Sample latest;
    private Position.State state;
    private Position.Counts counts;
    private long sampledAtMillis;
    private boolean hasFinished;
    private long moves;
    private long stillMillis;
    private long idleMillis;
    private long countedMillisAgo;
    private Position.@Nullable State unresponsive;
    private long silenceMillis;

    PositionTracker(Sample first, long nowMillis) {
        this.latest = first;
        this.state = first.state();
        this.counts = Objects.requireNonNullElse(first.counts(), Position.Counts.NONE);
        this.sampledAtMillis = nowMillis;
    }

    void sampled(Sample sample, long nowMillis) {
        if (hasFinished) {
            return; // It was on its way before the last word.
        }
        long gap = Math.min(nowMillis - sampledAtMillis, LONGEST_GAP_MILLIS);
        boolean hasMoved = sample.hasMovedSince(latest);
        moves += hasMoved ? 1 : 0;
        stillMillis = hasMoved ? 0 : stillMillis + gap;
        idleMillis = sample.hasIdledSince(latest) ? idleMillis + gap : 0;
        countedMillisAgo = Objects.equals(sample.counts(), latest.counts()) ? countedMillisAgo + gap : 0;
        latest = sample;
        state = sample.state();
        counts = Objects.requireNonNullElse(sample.counts(), Position.Counts.NONE);
        sampledAtMillis = nowMillis;
        unresponsive = null;
    }

    /** Its last sample may be some collectives old when it leaves. This has its last counts, or the place of its failure, or both. */
    void finished(Sample last) {
        Position.Counts lastCounts = Objects.requireNonNullElse(last.counts(), counts);
        if (!lastCounts.equals(counts)) {
            stillMillis = idleMillis = countedMillisAgo = 0;
            state = Position.State.WORKING;
            latest = Sample.at(latest.code());
        }
        counts = lastCounts;
        hasFinished = true;
        unresponsive = null;
        if (!last.code().equals(Position.Code.HIDDEN)) {
            // A rank that was waiting at this very line stays one that waited, and keeps what was known of that wait.
            boolean isSameWait =
                    Objects.equals(last.code().site(), latest.code().site()) && last.counts() == null;
            latest = isSameWait ? latest : last.counts() == null ? last : last.withOperationsOf(latest);
            state = stillMillis > 0 && (isSameWait || last.counts() != null) ? state : last.state();
        }
    }

    boolean hasFinished() {
        return hasFinished;
    }

    /** @param isFrozen asked only if a sample is overdue */
    Position position(RankId rank, long nowMillis, Periods periods, BooleanSupplier isFrozen) {
        long silence = nowMillis - sampledAtMillis;
        if (silence > periods.overdueMillis() && isFrozen.getAsBoolean()) {
            unresponsive = Position.State.FROZEN;
        } else if (silence > periods.longestSilenceMillis()) {
            unresponsive = Position.State.SILENT;
        } else {
            return lastSampled(rank);
        }
        silenceMillis = silence;
        return position(rank, unresponsive, new Position.Stillness(moves, silence, countedMillisAgo + silence), null);
    }

    Position lastSampled(RankId rank) {
        return position(rank, state, new Position.Stillness(moves, stillMillis, countedMillisAgo), null);
    }

    Position last(RankId rank, Exit how, String error) {
        // A process is silent while it dumps its core.
        boolean wasEnded = how == Exit.STOPPED || error.equals(ErrorTexts.ENDED_FOR_A_HANG);
        Position.State lastState =
                unresponsive == null || (unresponsive == Position.State.SILENT && !wasEnded) ? state : unresponsive;
        return position(
                        rank,
                        Position.State.LEFT,
                        wasEnded && unresponsive != null
                                ? new Position.Stillness(moves, silenceMillis, countedMillisAgo + silenceMillis)
                                : new Position.Stillness(moves, stillMillis, countedMillisAgo),
                        new Clues.Fate(how, error, lastState))
                .in(how == Exit.GOODBYE ? Position.Detail.NONE : Position.Detail.STACK);
    }

    private Position position(
            RankId rank, Position.State shown, Position.Stillness stillness, Clues.@Nullable Fate fate) {
        Clues clues = latest.clues();
        return new Position(
                rank.run(),
                rank.rank(),
                shown,
                stillness,
                latest.call(),
                counts,
                latest.code(),
                new Clues(idleMillis, clues.handling(), clues.heldBy(), clues.loaders(), clues.operations(), fate));
    }
}
