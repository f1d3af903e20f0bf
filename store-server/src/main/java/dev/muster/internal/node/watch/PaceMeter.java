package dev.muster.internal.node.watch;

import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.net.link.Frame;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;

/** Keeps the paces of one link's ranks, for when the server takes their pulse. */
public final class PaceMeter {
    private final boolean showsCode;
    private final LongSupplier clock;
    private final Map<WatchedRank, PaceTracker> ranks = new LinkedHashMap<>();

    public PaceMeter(boolean showsCode, LongSupplier clock) {
        this.showsCode = showsCode;
        this.clock = clock;
    }

    public void sampled(WatchedRank rank, Sample sample) {
        ranks.computeIfAbsent(rank, unused -> new PaceTracker(clock.getAsLong()))
                .sampled(sample, clock.getAsLong());
    }

    public void left(WatchedRank rank) {
        ranks.remove(rank);
    }

    public List<Pace> paces(Frame.TakePulse asked) {
        return ranks.entrySet().stream()
                .filter(rank -> rank.getValue().hasCounts())
                .limit(Frame.Pulse.MOST_RANKS)
                .map(rank -> rank.getValue()
                        .pace(
                                rank.getKey().rankId(),
                                showsCode
                                                && asked.compared()
                                                        .contains(rank.getKey().rankId())
                                        ? asked.horizon()
                                        : null,
                                clock.getAsLong()))
                .toList();
    }
}
