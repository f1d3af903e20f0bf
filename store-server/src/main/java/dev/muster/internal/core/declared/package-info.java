/** Declared placement: the runs and keys of a job under {@code muster run}, whose processes say who they are. */
@NullMarked
package dev.muster.internal.core.declared;

import org.jspecify.annotations.NullMarked;
