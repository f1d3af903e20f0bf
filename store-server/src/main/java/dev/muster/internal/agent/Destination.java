package dev.muster.internal.agent;

import dev.muster.internal.declared.Declaration;

/** Where the stores that ask for one address go. */
sealed interface Destination {
    record Taken(String job, Declaration.Address address) implements Destination {}

    /** They stay on PyTorch's own store. The reason is a line for the user, or empty. */
    record Left(String reason) implements Destination {}
}
