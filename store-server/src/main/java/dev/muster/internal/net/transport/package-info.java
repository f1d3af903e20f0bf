/** Sockets and event loops, on epoll or NIO. It knows no store. */
@NullMarked
package dev.muster.internal.net.transport;

import org.jspecify.annotations.NullMarked;
