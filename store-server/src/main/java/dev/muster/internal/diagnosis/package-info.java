/** Pure functions from a snapshot to findings. */
@NullMarked
package dev.muster.internal.diagnosis;

import org.jspecify.annotations.NullMarked;
