/** Values, queues, waiters and barriers as PyTorch's own store has them. Knows no key names, sockets or clock. */
@NullMarked
package dev.muster.internal.core.keyspace;

import org.jspecify.annotations.NullMarked;
