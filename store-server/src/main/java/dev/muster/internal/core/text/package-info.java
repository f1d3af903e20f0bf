/** Makes a user's text safe to show. */
@NullMarked
package dev.muster.internal.core.text;

import org.jspecify.annotations.NullMarked;
