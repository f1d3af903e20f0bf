package dev.muster.internal.cli.client;

import dev.muster.internal.core.text.Text;

/** Why a client subcommand cannot go on, in words that are safe for its user's terminal. */
public final class ClientException extends Exception {
    private final int exitStatus;
    private final String explanation;
    private final boolean lasting;

    public ClientException(int exitStatus, String explanation) {
        this(exitStatus, explanation, exitStatus != ClientCommand.UNREACHABLE);
    }

    ClientException(int exitStatus, String explanation, boolean lasting) {
        super(explanation, null, false, false);
        this.exitStatus = exitStatus;
        this.lasting = lasting;
        this.explanation = Text.printable(explanation);
    }

    public int exitStatus() {
        return exitStatus;
    }

    /** Whether the server answered, so that trying again is of no use. */
    public boolean isLasting() {
        return lasting;
    }

    public String explanation() {
        return explanation;
    }
}
