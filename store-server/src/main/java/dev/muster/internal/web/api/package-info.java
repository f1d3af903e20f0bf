/**
 * The API's answers, as records whose components are the JSON fields. Those may be added to, but never renamed or
 * removed, and docs/reference/api.md describes each. All their text is printable.
 */
@NullMarked
package dev.muster.internal.web.api;

import org.jspecify.annotations.NullMarked;
