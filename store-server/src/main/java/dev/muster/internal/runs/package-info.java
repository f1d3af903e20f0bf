/** Decides which keyspace each request belongs to. Events and time go in; replies, closes and deadlines come out. */
@NullMarked
package dev.muster.internal.runs;

import org.jspecify.annotations.NullMarked;
