/** Finds the store that a process asked for: binds its port as PyTorch would, or dials whoever holds it. */
@NullMarked
package dev.muster.internal.node.rendezvous;

import org.jspecify.annotations.NullMarked;
