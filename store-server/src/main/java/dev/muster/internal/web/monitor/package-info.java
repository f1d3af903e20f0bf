/** Watches the stores: the periodic diagnosis, its log lines, and the Prometheus meters. */
@NullMarked
package dev.muster.internal.web.monitor;

import org.jspecify.annotations.NullMarked;
