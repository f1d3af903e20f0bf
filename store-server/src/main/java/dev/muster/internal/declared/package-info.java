/** Declared placement: the runs and keys of a job under {@code muster run}, whose processes say who they are. */
@NullMarked
package dev.muster.internal.declared;

import org.jspecify.annotations.NullMarked;
