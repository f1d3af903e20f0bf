package dev.muster.internal.agent;

/** Something that the agent could not do. The message is one line for the user. */
final class AgentException extends Exception {
    AgentException(String message) {
        super(message);
    }
}
