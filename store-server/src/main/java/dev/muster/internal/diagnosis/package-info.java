/** Pure functions from a view to findings. */
@NullMarked
package dev.muster.internal.diagnosis;

import org.jspecify.annotations.NullMarked;
