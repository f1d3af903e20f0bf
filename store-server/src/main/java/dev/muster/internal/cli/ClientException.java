package dev.muster.internal.cli;

/** Why a client subcommand cannot go on, in words for its user. */
final class ClientException extends Exception {
    private final int exitStatus;
    private final String explanation;

    ClientException(int exitStatus, String explanation) {
        super(explanation, null, false, false);
        this.exitStatus = exitStatus;
        this.explanation = explanation;
    }

    int exitStatus() {
        return exitStatus;
    }

    String explanation() {
        return explanation;
    }
}
