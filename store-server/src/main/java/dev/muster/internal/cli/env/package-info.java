/** The recipes for launchers and frameworks, and the subcommand that prints them. */
@NullMarked
package dev.muster.internal.cli.env;

import org.jspecify.annotations.NullMarked;
