/** Keeps stores and jobs, and serves their clients. {@code Stores} is the way in. */
@NullMarked
package dev.muster.internal.host;

import org.jspecify.annotations.NullMarked;
