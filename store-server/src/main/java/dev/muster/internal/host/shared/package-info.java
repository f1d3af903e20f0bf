/** What a server's ports and jobs share: its settings, its memory and its limit on connections. */
@NullMarked
package dev.muster.internal.host.shared;

import org.jspecify.annotations.NullMarked;
