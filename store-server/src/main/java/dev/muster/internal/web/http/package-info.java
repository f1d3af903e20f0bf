/** The HTTP port: health, metrics, the API and the status page. */
@NullMarked
package dev.muster.internal.web.http;

import org.jspecify.annotations.NullMarked;
