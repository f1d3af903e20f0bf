/** Puts stores on TCP ports. One event loop owns each store. */
@NullMarked
package dev.muster.internal.server;

import org.jspecify.annotations.NullMarked;
