/** Where ranks are in their code, as their agents report it. */
@NullMarked
package dev.muster.internal.explain.positions;

import org.jspecify.annotations.NullMarked;
