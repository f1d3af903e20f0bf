/** {@code muster status}. */
@NullMarked
package dev.muster.internal.cli.status;

import org.jspecify.annotations.NullMarked;
