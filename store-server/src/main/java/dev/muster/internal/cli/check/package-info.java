/** {@code muster check}. */
@NullMarked
package dev.muster.internal.cli.check;

import org.jspecify.annotations.NullMarked;
