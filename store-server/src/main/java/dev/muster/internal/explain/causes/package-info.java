/** Works out the one cause of each failure from all that was seen. These are opinions, so any release may change them. */
@NullMarked
package dev.muster.internal.explain.causes;

import org.jspecify.annotations.NullMarked;
