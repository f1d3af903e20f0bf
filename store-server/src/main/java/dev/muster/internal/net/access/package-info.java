/** Who may connect: allowed addresses, tokens, and the files that hold secrets. */
@NullMarked
package dev.muster.internal.net.access;

import org.jspecify.annotations.NullMarked;
