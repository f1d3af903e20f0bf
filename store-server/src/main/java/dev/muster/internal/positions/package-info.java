/** Where ranks are in their code, as their agents report it. */
@NullMarked
package dev.muster.internal.positions;

import org.jspecify.annotations.NullMarked;
