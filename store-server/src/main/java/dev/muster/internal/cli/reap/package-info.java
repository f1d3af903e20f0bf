/** {@code muster reap}. */
@NullMarked
package dev.muster.internal.cli.reap;

import org.jspecify.annotations.NullMarked;
