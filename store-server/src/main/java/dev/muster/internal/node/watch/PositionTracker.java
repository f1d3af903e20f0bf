package dev.muster.internal.node.watch;

import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import java.util.function.BooleanSupplier;

/** Follows one rank from sample to sample. It has no clock of its own. */
final class PositionTracker {
    /** A longer gap between samples is not the rank's: its whole node may have been suspended. */
    private static final long LONGEST_GAP_MILLIS = 2000;

    private final RankId rank;
    private Sample latest;
    private Position.Counts counts;
    private long sampledAtMillis;
    private long moves;
    private long stillMillis;
    private long countedMillisAgo;

    PositionTracker(RankId rank, Sample first, long nowMillis) {
        this.rank = rank;
        this.latest = first;
        this.counts = first.counts();
        this.sampledAtMillis = nowMillis;
    }

    void sampled(Sample sample, long nowMillis) {
        long gap = Math.min(nowMillis - sampledAtMillis, LONGEST_GAP_MILLIS);
        boolean hasMoved = sample.hasMovedSince(latest);
        moves += hasMoved ? 1 : 0;
        stillMillis = hasMoved ? 0 : stillMillis + gap;
        countedMillisAgo = sample.counts().equals(counts) ? countedMillisAgo + gap : 0;
        latest = sample;
        counts = sample.counts();
        sampledAtMillis = nowMillis;
    }

    /** Its last sample may be some collectives old when it leaves. */
    void finished(Position.Counts last) {
        counts = last;
    }

    /** @param isFrozen asked only if the rank has been silent for too long */
    Position position(long nowMillis, long longestSilenceMillis, BooleanSupplier isFrozen) {
        long silence = nowMillis - sampledAtMillis;
        if (silence <= longestSilenceMillis) {
            return lastSampled();
        }
        return position(
                isFrozen.getAsBoolean() ? Position.State.FROZEN : Position.State.SILENT,
                silence,
                countedMillisAgo + silence);
    }

    Position lastSampled() {
        return position(latest.state(), stillMillis, countedMillisAgo);
    }

    Position last() {
        return position(Position.State.LEFT, 0, 0).with(Position.Code.HIDDEN);
    }

    private Position position(Position.State state, long still, long countedAgo) {
        return new Position(
                rank.run(),
                rank.rank(),
                state,
                new Position.Stillness(moves, still, countedAgo),
                latest.call(),
                counts,
                latest.code());
    }
}
