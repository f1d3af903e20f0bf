package dev.muster.internal.web.http;

import org.jspecify.annotations.Nullable;

/**
 * What a connection shows of whoever made it.
 *
 * @param isOwner whether it is a program of the server's own user or of root, on the server's host
 * @param certificateFault what is wrong with its client certificate, or null if {@code --tls-client-ca} vouches for it
 */
record Caller(boolean isOwner, @Nullable String certificateFault) {}
