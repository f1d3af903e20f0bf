package dev.muster.internal.node.watch;

import dev.muster.internal.explain.positions.RankId;

/** One declaration of a rank, as far as its position is concerned. */
public interface WatchedRank {
    RankId rankId();

    int pid();
}
