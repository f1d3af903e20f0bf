/** Starts the command of {@code muster run} as a shell would, and ends what it leaves behind. Linux only. */
@NullMarked
package dev.muster.internal.node.process;

import org.jspecify.annotations.NullMarked;
