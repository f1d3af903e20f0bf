package dev.muster.internal.cli.client;

/** Why a client subcommand cannot go on, in words for its user. */
public final class ClientException extends Exception {
    private final int exitStatus;
    private final String explanation;

    public ClientException(int exitStatus, String explanation) {
        super(explanation, null, false, false);
        this.exitStatus = exitStatus;
        this.explanation = explanation;
    }

    public int exitStatus() {
        return exitStatus;
    }

    public String explanation() {
        return explanation;
    }
}
