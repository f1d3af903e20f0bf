/** The command line, which also assembles the server. */
@NullMarked
package dev.muster.internal.cli;

import org.jspecify.annotations.NullMarked;
