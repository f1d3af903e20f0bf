/**
 * The store as a state machine, with no sockets, threads, clock or randomness of its own. It uses no other package of
 * the server.
 */
@NullMarked
package dev.muster.internal.core;

import org.jspecify.annotations.NullMarked;
