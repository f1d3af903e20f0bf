/** Pure functions from a view to findings. */
@NullMarked
package dev.muster.internal.explain.diagnosis;

import org.jspecify.annotations.NullMarked;
