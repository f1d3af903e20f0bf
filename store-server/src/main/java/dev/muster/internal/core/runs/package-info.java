/**
 * Connections, runs and their members, as plain data that each type changes itself. A
 * {@link dev.muster.internal.core.runs.Placement} decides who is in which run.
 */
@NullMarked
package dev.muster.internal.core.runs;

import org.jspecify.annotations.NullMarked;
