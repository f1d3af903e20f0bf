/** The only place that knows how PyTorch names its keys. */
@NullMarked
package dev.muster.internal.core.torch;

import org.jspecify.annotations.NullMarked;
