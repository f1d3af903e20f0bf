package dev.muster.internal.node.process;

/** The command was not started. The message is one line for the user. */
public final class StartException extends Exception {
    /** The statuses of env, nohup and timeout. */
    public static final int OWN_FAILURE = 125;

    static final int NOT_EXECUTABLE = 126;
    static final int NOT_FOUND = 127;

    private final int exitStatus;

    StartException(int exitStatus, String message) {
        super(message);
        this.exitStatus = exitStatus;
    }

    public int exitStatus() {
        return exitStatus;
    }
}
