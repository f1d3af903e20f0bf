/** What the commands of one job tell each other, so that they end and restart together. It has no clock or socket. */
@NullMarked
package dev.muster.internal.explain.attempts;

import org.jspecify.annotations.NullMarked;
