/** Puts stores on TCP ports, for direct clients. One event loop owns each store. */
@NullMarked
package dev.muster.internal.host.ports;

import org.jspecify.annotations.NullMarked;
