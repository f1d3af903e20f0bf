/** A server with a data folder, alone or in a cluster. Only this package uses Apache Ratis. */
@NullMarked
package dev.muster.internal.host.cluster;

import org.jspecify.annotations.NullMarked;
