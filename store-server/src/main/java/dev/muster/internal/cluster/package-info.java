/** One member of a cluster: its data folder, Apache Ratis, and its resumable links. */
@NullMarked
package dev.muster.internal.cluster;

import org.jspecify.annotations.NullMarked;
