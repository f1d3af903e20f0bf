/** What every member of a cluster holds alike, and how a leader orders its agents' frames. It has no sockets, threads or clock. */
@NullMarked
package dev.muster.internal.replica;

import org.jspecify.annotations.NullMarked;
