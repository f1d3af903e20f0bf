/** The store as a state machine, with no socket, thread, clock or chance of its own. It uses no other wing. */
@NullMarked
package dev.muster.internal.core;

import org.jspecify.annotations.NullMarked;
