/** What people and Prometheus see of a server. */
@NullMarked
package dev.muster.internal.web;

import org.jspecify.annotations.NullMarked;
