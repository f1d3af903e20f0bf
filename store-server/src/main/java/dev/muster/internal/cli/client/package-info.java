/** What the subcommands that call the admin port share, and the two smallest of them. */
@NullMarked
package dev.muster.internal.cli.client;

import org.jspecify.annotations.NullMarked;
