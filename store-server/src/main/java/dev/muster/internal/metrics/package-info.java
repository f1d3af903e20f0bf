/** The Prometheus meters. */
@NullMarked
package dev.muster.internal.metrics;

import org.jspecify.annotations.NullMarked;
