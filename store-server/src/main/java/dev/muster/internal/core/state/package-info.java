/** Writes a store's state to bytes, and reads it back. Each type that owns state writes its own. */
@NullMarked
package dev.muster.internal.core.state;

import org.jspecify.annotations.NullMarked;
