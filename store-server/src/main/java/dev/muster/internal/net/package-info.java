/** Puts stores on TCP ports. One event loop owns each store. */
@NullMarked
package dev.muster.internal.net;

import org.jspecify.annotations.NullMarked;
