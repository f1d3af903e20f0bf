/**
 * PyTorch's TCPStore wire protocol.
 *
 * <p>Keys are arbitrary bytes. Here a key is a {@link java.lang.String} with one char for each wire byte (ISO 8859-1),
 * including the {@code /} that PyTorch's client puts before a user's key.
 */
@NullMarked
package dev.muster.protocol;

import org.jspecify.annotations.NullMarked;
