/** The node's side of {@code muster run}, which docs/reference/run.md describes. One event loop owns its state. */
@NullMarked
package dev.muster.internal.node;

import org.jspecify.annotations.NullMarked;
