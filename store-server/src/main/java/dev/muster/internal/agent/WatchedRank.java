package dev.muster.internal.agent;

import dev.muster.internal.positions.RankId;

/** One declaration of a rank, as far as its position is concerned. */
interface WatchedRank {
    RankId rankId();

    int pid();
}
