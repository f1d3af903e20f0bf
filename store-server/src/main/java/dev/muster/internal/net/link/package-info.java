/** The protocol between an agent and a server. docs/internals/link.md describes it. */
@NullMarked
package dev.muster.internal.net.link;

import org.jspecify.annotations.NullMarked;
