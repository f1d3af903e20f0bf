package dev.muster.internal.node.common;

import java.util.Objects;

/** Something that the agent could not do. The message is one line for the user. */
public final class AgentException extends Exception {
    public AgentException(String message) {
        super(message);
    }

    /** Of the failure of a future, which may have wrapped it. */
    public static String messageOf(Throwable failure) {
        return String.valueOf(
                Objects.requireNonNullElse(failure.getCause(), failure).getMessage());
    }
}
