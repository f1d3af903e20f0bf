/** The agent's settings, console and small tools, which all its packages use. */
@NullMarked
package dev.muster.internal.node.common;

import org.jspecify.annotations.NullMarked;
