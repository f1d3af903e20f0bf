/** Counts and logs what happens in every store. */
@NullMarked
package dev.muster.internal.host.telemetry;

import org.jspecify.annotations.NullMarked;
