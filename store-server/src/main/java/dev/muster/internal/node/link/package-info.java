/** The agent's links to whoever keeps its jobs, with the declarations and streams on them. */
@NullMarked
package dev.muster.internal.node.link;

import org.jspecify.annotations.NullMarked;
