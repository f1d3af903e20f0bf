/** The keys that are no run's own: a job's and a launcher's, and when each begin afresh. */
@NullMarked
package dev.muster.internal.core.lifetimes;

import org.jspecify.annotations.NullMarked;
