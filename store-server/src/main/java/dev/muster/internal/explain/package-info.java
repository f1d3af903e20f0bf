/** Says what is wrong with a job, and what became of earlier ones. It uses only the core. */
@NullMarked
package dev.muster.internal.explain;

import org.jspecify.annotations.NullMarked;
