/** The state machine behind one port: commands in, effects out. It has no socket, thread or clock of its own. */
@NullMarked
package dev.muster.internal.core.store;

import org.jspecify.annotations.NullMarked;
