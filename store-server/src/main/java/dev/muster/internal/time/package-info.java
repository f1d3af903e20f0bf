/** A store's time, which moves only when a command says so. */
@NullMarked
package dev.muster.internal.time;

import org.jspecify.annotations.NullMarked;
