package dev.muster.internal.core.runs;

import org.jspecify.annotations.Nullable;

/**
 * What the operator has said about runs.
 *
 * @param rejoinGraceMillis zero to keep an empty seat open for ever
 * @param staleGraceMillis how long a worker that sends no pid may take to follow its peers into a newer run
 */
public record RunSettings(@Nullable Integer worldSize, long rejoinGraceMillis, long staleGraceMillis, int maxRuns) {}
