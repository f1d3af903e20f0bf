package dev.muster.internal.explain.positions;

/** Names a rank within its job. */
public record RankId(long run, int rank) {}
