/** The only place that knows how PyTorch names its keys. */
@NullMarked
package dev.muster.internal.torch;

import org.jspecify.annotations.NullMarked;
