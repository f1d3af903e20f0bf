/** Posts JSON to the URL of {@code --notify}. */
@NullMarked
package dev.muster.internal.net.webhook;

import org.jspecify.annotations.NullMarked;
