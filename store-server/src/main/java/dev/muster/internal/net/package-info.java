/** Sockets, TLS and the link's frames: what a server and an agent have in common. */
@NullMarked
package dev.muster.internal.net;

import org.jspecify.annotations.NullMarked;
