/** Talks to the Python hook in each process. docs/internals/hook.md has the messages. */
@NullMarked
package dev.muster.internal.node.hook;

import org.jspecify.annotations.NullMarked;
