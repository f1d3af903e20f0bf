/** How many bytes clients may make the server hold, and the reasons for turning one away. */
@NullMarked
package dev.muster.internal.core.limits;

import org.jspecify.annotations.NullMarked;
