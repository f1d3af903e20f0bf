/** Infers runs from the wire. Each rule only reads and decides; docs/internals/runs.md gives each with a transcript. */
@NullMarked
package dev.muster.internal.core.runs.rules;

import org.jspecify.annotations.NullMarked;
