/**
 * The state of the jobs that a log builds, and how a leader orders its agents' frames into entries. The core's rules hold
 * here: no socket, thread, clock or chance, and no opinion of an error's text.
 */
@NullMarked
package dev.muster.internal.host.replica;

import org.jspecify.annotations.NullMarked;
