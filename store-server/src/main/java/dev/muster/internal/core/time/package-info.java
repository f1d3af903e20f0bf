/** A store's time, which moves only when a command says so. */
@NullMarked
package dev.muster.internal.core.time;

import org.jspecify.annotations.NullMarked;
