/** Hosts the jobs under {@code muster run}, over a log in memory or the cluster's, and serves their links. */
@NullMarked
package dev.muster.internal.host.jobs;

import org.jspecify.annotations.NullMarked;
