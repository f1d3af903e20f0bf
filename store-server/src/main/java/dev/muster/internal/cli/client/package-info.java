/** What the subcommands that call the admin port share, and {@code cluster}, {@code reset} and {@code wait}. */
@NullMarked
package dev.muster.internal.cli.client;

import org.jspecify.annotations.NullMarked;
