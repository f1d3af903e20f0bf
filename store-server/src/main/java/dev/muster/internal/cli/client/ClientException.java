package dev.muster.internal.cli.client;

import dev.muster.internal.diagnosis.Text;

/** Why a client subcommand cannot go on, in words that are safe for its user's terminal. */
public final class ClientException extends Exception {
    private final int exitStatus;
    private final String explanation;

    public ClientException(int exitStatus, String explanation) {
        super(explanation, null, false, false);
        this.exitStatus = exitStatus;
        this.explanation = Text.printable(explanation);
    }

    public int exitStatus() {
        return exitStatus;
    }

    public String explanation() {
        return explanation;
    }
}
