/** {@code muster status}, {@code muster stacks} and {@code muster history}. */
@NullMarked
package dev.muster.internal.cli.status;

import org.jspecify.annotations.NullMarked;
