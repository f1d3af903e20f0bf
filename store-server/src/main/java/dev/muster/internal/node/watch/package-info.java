/** Follows the ranks from sample to sample, and notices when one stops moving. */
@NullMarked
package dev.muster.internal.node.watch;

import org.jspecify.annotations.NullMarked;
