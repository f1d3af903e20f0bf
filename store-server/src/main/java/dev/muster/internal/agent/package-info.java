/** The node's side of {@code muster run}. docs/run.md describes it. One event loop owns its state. */
@NullMarked
package dev.muster.internal.agent;

import org.jspecify.annotations.NullMarked;
