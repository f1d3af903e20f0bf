/** Keys and certificates, and the TLS of the admin port and of those who call it. */
@NullMarked
package dev.muster.internal.net.tls;

import org.jspecify.annotations.NullMarked;
