/** Ended runs, in memory and in a file. */
@NullMarked
package dev.muster.internal.explain.history;

import org.jspecify.annotations.NullMarked;
